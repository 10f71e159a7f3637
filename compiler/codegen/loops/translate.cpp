#include "compiler/codegen/loops/translate.h"

#include "compiler/codegen/loop_nest.h"
#include "compiler/codegen/loops/frame.h"
#include "compiler/codegen/loops/small_matmul.h"
#include "vm/core/error.h"
#include "vm/program/native_loop.h"

namespace pliant::codegen {
namespace {

// In the units of a kernel's cost, so about a quarter of a millisecond. The cheapest kernels have no estimate.
constexpr int64_t kWorkBetweenPolls = 20'000'000, kWorkOfInstruction = 200, kWorkOfStep = 5'000;
// Where a tensor's address is remembered, beside the sizes of its axes.
constexpr uint32_t kDataAxis = kMaxRank;
constexpr int64_t kUnknown = -1;

class LoopTranslator {
 public:
  LoopTranslator(const LoopCode& code, const Parameters& parameters, VectorStyle style)
      : code_(code),
        host_(parameters.state),
        style_(style),
        frame_(code, parameters.arguments),
        work_left_(integer(kWorkBetweenPolls)),
        should_pause_(integer(0)) {
    for (const auto& [position, instruction] : code.instructions) {
      for (const auto& [field, words] : instruction.operands)
        if (field == Field::label && !labels_.contains(words[0])) labels_.try_emplace(words[0], host_);
      if (instruction.opcode == Opcode::dim || instruction.opcode == Opcode::data)
        known_.try_emplace(question_of(instruction), integer(kUnknown));
    }
  }

  void translate() {
    for (const auto& [position, instruction] : code_.instructions) {
      if (labels_.contains(position)) labels_.at(position).place();
      if (!frame_.compute(instruction)) emit(position, instruction);
    }
    if (labels_.contains(code_.end)) labels_.at(code_.end).place();
    frame_.leave();
  }

 private:
  using Question = std::pair<uint32_t, uint32_t>;  // An object, and one of its axes.

  static Question question_of(const Instruction& asking) {
    return {word(asking, 1), asking.opcode == Opcode::dim ? word(asking, 2) : kDataAxis};
  }

  Value integer(int64_t number) const { return like(host_, number); }

  void emit(uint32_t position, const Instruction& instruction) {
    const auto at = [&](size_t field) { return word(instruction, field); };
    const auto x = [&](size_t field) { return frame_.get(at(field)); };
    switch (instruction.opcode) {
      case Opcode::swap: {
        const Value first = x(0);
        frame_.set(at(0), x(1));
        return frame_.set(at(1), first);
      }
      case Opcode::read: {
        const auto type = static_cast<DType>(at(1));
        const Value element = read({x(2), integer(0), type == DType::boolean ? DType::u8 : type});
        return frame_.set(at(0), convert(convert(element, type), DType::i64));
      }
      case Opcode::write: {
        const DType type = static_cast<DType>(at(0)) == DType::boolean ? DType::u8 : static_cast<DType>(at(0));
        for (int64_t i = 0; const uint32_t number : instruction.operands[2].words)
          write({x(1), integer(i++), type}, convert(frame_.get(number), type));
        return;
      }
      case Opcode::copy: return copy_bytes(x(0), x(1), code_.constant(at(2)).value());
      case Opcode::jump: return labels_.at(at(0)).jump();
      case Opcode::branch: return labels_.at(at(1)).jump_if(x(0) == 0);
      case Opcode::loop:
        frame_.set(at(0), x(0) + 1);
        poll_if_due(std::distance(code_.instructions.find(at(2)), code_.instructions.upper_bound(position)));
        if (at(2) == code_.begin && instruction.next == code_.end) pause_if((should_pause_.get() != 0) & (x(0) < x(1)));
        return labels_.at(at(2)).jump_if(x(0) < x(1));
      case Opcode::check: return fail_if(x(0) == 0, position);
      case Opcode::kernel: return call(position, instruction);
      case Opcode::dim:
      case Opcode::data: return ask(position, instruction);
      case Opcode::grow:
        if (!known_.contains({at(0), at(1)})) break;
        return rarely(known_.at({at(0), at(1)}).get() < x(2), [&] { step(position); });
      case Opcode::call:
      case Opcode::call_import:
      case Opcode::ret:
      case Opcode::native: ensure(false, "a native loop calls no function, and holds no other native loop"); break;
      default: break;
    }
    step(position);
    if (instruction.operands[0].field == Field::def) frame_.set(at(0), frame_.result_in(at(0)));
  }

  // Has the interpreter run an instruction.
  void step(uint32_t position) {
    const Instruction& instruction = code_.instructions.at(position);
    frame_.hand_over_operands(instruction);
    work_left_.set(work_left_.get() - kWorkOfStep);
    return_if(call_host(host_, offsetof(LoopHost, step), position, Touches::memory) != 0, 1);
    const auto [field, changed] = instruction.operands[0];
    if (field != Field::new_object && field != Field::object) return;
    for (const auto& [question, answer] : known_)
      if (question.first == changed[0]) answer.set(integer(kUnknown));
  }

  // The interpreter fails as well, and has the words for it.
  void fail_if(Value condition, uint32_t position) {
    rarely(condition, [&] {
      step(position);
      return_if(constant(host_, DType::boolean, 1), 1);
    });
  }

  // A tensor's size or address is remembered until its object changes.
  void ask(uint32_t position, const Instruction& instruction) {
    const Variable& answer = known_.at(question_of(instruction));
    rarely(answer.get() == kUnknown, [&] {
      step(position);
      answer.set(frame_.result_in(word(instruction, 0)));
    });
    frame_.set(word(instruction, 0), answer.get());
  }

  void poll_if_due(int64_t instructions) {
    work_left_.set(work_left_.get() - instructions * kWorkOfInstruction);
    rarely(work_left_.get() < 0, [&] {
      const Value status = call_host(host_, offsetof(LoopHost, poll), 1, Touches::nothing);
      return_if(status == 1, 1);
      should_pause_.set(convert(status, DType::i64));
      work_left_.set(integer(kWorkBetweenPolls));
    });
  }

  // Between two trips of the outermost loop, the frame is as it would be before the first.
  void pause_if(Value condition) {
    rarely(condition, [&] {
      frame_.leave(true);
      return_if(constant(host_, DType::boolean, 1), kLoopPaused);
    });
  }

  void call(uint32_t position, const Instruction& instruction) {
    const std::optional<int64_t> limit = code_.inlining_limit(instruction);
    const Value cost = frame_.get(word(instruction, 3));
    work_left_.set(work_left_.get() - at_most(at_least(cost, 0), kWorkBetweenPolls));
    if (!limit) return step(position);
    const auto emit_inline = [&] {
      const Kernel& kernel = code_.program.kernels[word(instruction, 0)];
      Inlined inlined{.fail_if = [&](Value condition) { fail_if(condition, position); }};
      for (const uint32_t argument : instruction.operands[4].words) inlined.arguments.push_back(frame_.get(argument));
      if (!kernel.name.empty()) return emit_small_matmul(kernel.name, inlined.arguments, style_);
      emit_loop_nest(kernel.description,
                     {.begin = integer(0), .end = frame_.get(word(instruction, 2)), .inlined = &inlined}, style_);
    };
    if (code_.registers[word(instruction, 3)].high <= *limit) return emit_inline();
    // An empty result costs nothing by the estimate, but its other axes may still be long.
    when((cost > 0) & (cost <= *limit), emit_inline, [&] { step(position); }, Expect::mostly);
  }

  static void rarely(Value condition, const std::function<void()>& body) {
    when(condition, body, [] {}, Expect::rarely);
  }

  const LoopCode& code_;
  const Value host_;
  const VectorStyle style_;
  LoopFrame frame_;
  const Variable work_left_, should_pause_;
  std::map<uint32_t, Label> labels_;  // By position.
  std::map<Question, Variable> known_;
};

}  // namespace

void translate_loop(const LoopCode& code, const Parameters& parameters, VectorStyle style) {
  LoopTranslator(code, parameters, style).translate();
}

}  // namespace pliant::codegen
