// The emitter never reuses a register or an object, so one fact about each, whatever the place, is exact enough.
#include "vm/real_time/data_dependence.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "vm/program/opcodes.h"

namespace pliant {
namespace {

// Names the node or the input that some data comes from. Empty for what does not depend on data.
using Origin = std::string_view;

// A register, an object, a block or a result of a function.
struct Variable {
  Origin origin;               // Of its value. For an object, that is its shape and which tensor it is.
  bool has_memory = false;     // It is an address, or holds elements.
  Variable* shares = nullptr;  // Another that may lead to the same memory. The last of such a chain knows the content.
  Origin content[4];           // For elements of 1, 2, 4 and 8 bytes, which keeps sizes apart from the floats around.

  Variable& memory() {
    Variable* last = this;
    while (last->shares) last = last->shares;
    return *last;
  }
  Origin& elements(DType dtype) { return memory().content[std::countr_zero(static_cast<uint64_t>(size_of(dtype)))]; }
};

struct Frame {
  std::vector<Variable> registers, objects, blocks, results;
  std::vector<Origin> control;  // By position: the data that decides whether the instruction there is reached.
};

bool is_setting(const Port& port) {
  return !is_float(port.dtype) && !port.is_sequence && port.shape &&
         std::ranges::all_of(*port.shape, [](const Extent& extent) { return extent.size == 1; });
}

class DataFlow {
 public:
  DataFlow(const Program& program, std::span<const KernelHabits> habits)
      : program_(program), habits_(habits), frames_(program.functions.size()) {}

  void check(std::span<const uint32_t> functions, std::span<const StatePair> pairs) {
    for (const uint32_t number : functions) lay_out(program_.functions[number], frames_[number]);
    const std::vector<Port>& inputs = program_.functions[0].inputs;
    std::vector<std::string> input_names(inputs.size());
    for (uint32_t i = 0; i < inputs.size(); ++i) {
      const bool is_state = std::ranges::find(pairs, i, &StatePair::input) != pairs.end();
      if (is_state ? !is_float(inputs[i].dtype) : is_setting(inputs[i])) continue;
      input_names[i] = fmt::format("input {:?}", inputs[i].name);
      std::ranges::fill(frames_[0].objects[i].content, input_names[i]);
    }
    for (const StatePair& pair : pairs) share_memory(frames_[0].objects[pair.input], frames_[0].results[pair.output]);
    do {
      has_changed_ = false;
      for (const uint32_t number : functions) follow(program_.functions[number].code, frames_[number]);
    } while (has_changed_);
  }

 private:
  static void lay_out(const Function& function, Frame& frame) {
    const Variable with_memory{.has_memory = true};
    frame = {std::vector<Variable>(function.register_count), std::vector(function.object_count, with_memory),
             std::vector(function.block_count, with_memory), std::vector(function.outputs.size(), with_memory),
             std::vector<Origin>(function.code.size())};
    for (size_t i = 0; i < function.addresses.size(); ++i) frame.registers[function.integers.size() + i] = with_memory;
  }

  void mark(Origin& fact, Origin origin) {
    if (!fact.empty() || origin.empty()) return;
    fact = origin;
    has_changed_ = true;
  }

  void share_memory(Variable& to, Variable& from) {
    Variable &joining = to.memory(), &joined = from.memory();
    if (!from.has_memory || &joining == &joined) return;
    for (size_t width = 0; width < std::size(joined.content); ++width)
      mark(joined.content[width], joining.content[width]);
    joining.shares = &joined;
    to.has_memory = has_changed_ = true;
  }

  void pass(Variable& to, Variable& from) {
    mark(to.origin, from.origin);
    share_memory(to, from);
  }

  static Variable* variable(Frame& frame, Field field, uint32_t number) {
    switch (field) {
      case Field::def:
      case Field::use:
      case Field::uses: return &frame.registers[number];
      case Field::new_object:
      case Field::new_objects:
      case Field::object:
      case Field::objects: return &frame.objects[number];
      case Field::block: return &frame.blocks[number];
      default: return nullptr;
    }
  }

  void follow(std::span<const uint32_t> code, Frame& frame) {
    for (size_t position = 0; position < code.size();) {
      const Instruction instruction = decode(code, position);
      // Data may choose an address without changing any size.
      Origin origin = frame.control[position], of_sizes = origin;
      operands_.clear();
      for (const auto& [field, numbers] : instruction.operands) {
        for (const uint32_t number : numbers) {
          Variable* operand = variable(frame, field, number);
          if (!operand) continue;
          operands_.push_back(operand);
          if (operand->origin.empty()) continue;
          origin = operand->origin;
          if (field != Field::uses || !operand->has_memory) of_sizes = origin;
        }
      }
      if (!of_sizes.empty() && takes_memory(instruction)) refuse(code, position, of_sizes, frame);
      const size_t start = std::exchange(position, instruction.next);
      if (instruction.opcode == Opcode::branch || instruction.opcode == Opcode::loop) {
        if (!origin.empty()) control_all_within_reach(code, start, origin, frame);
      }
      apply(instruction, origin, frame);
    }
  }

  void apply(const Instruction& instruction, Origin origin, Frame& frame) {
    const auto word = [&](size_t field) { return instruction.operands[field].words[0]; };
    switch (instruction.opcode) {
      case Opcode::kernel: return apply_kernel(word(0), word(1), origin);
      case Opcode::write: return mark(operands_[0]->elements(static_cast<DType>(word(0))), origin);
      case Opcode::copy:
        for (Origin& content : operands_[0]->memory().content) mark(content, origin);
        return share_memory(*operands_[0], *operands_[1]);
      case Opcode::call: return apply_call(frames_[word(0)], instruction.operands[1].words.size());
      case Opcode::call_import:
        return apply_call(frames_[*program_.imports[word(0)].function], instruction.operands[2].words.size());
      case Opcode::ret:
        for (size_t i = 0; i < operands_.size(); ++i) pass(frame.results[i], *operands_[i]);
        return;
      case Opcode::read: mark(operands_[0]->origin, operands_[1]->elements(static_cast<DType>(word(1)))); break;
      case Opcode::swap: pass(*operands_[1], *operands_[0]); [[fallthrough]];
      default:
        if (operands_.empty() || instruction.operands[0].field == Field::use) return;
        for (Variable* operand : operands_) share_memory(*operands_[0], *operand);
        break;
      // These give a number, whatever they look at.
      case Opcode::dim:
      case Opcode::rank:
      case Opcode::shape:
      case Opcode::present:
      case Opcode::list_size: break;
      case Opcode::release: return;
    }
    mark(operands_[0]->origin, origin);
  }

  void apply_call(Frame& callee, size_t argument_count) {
    for (size_t i = 0; i < operands_.size(); ++i)
      i < argument_count ? pass(callee.objects[i], *operands_[i])
                         : pass(*operands_[i], callee.results[i - argument_count]);
  }

  void apply_kernel(uint32_t kernel, uint32_t site, Origin origin) {
    const std::span arguments = std::span(operands_).subspan(2);  // After the range and the cost.
    const std::vector<Step>& steps = program_.kernels[kernel].description.steps;
    const Origin own = name_of_site(program_, site);
    // The arguments that a step's address may come from.
    const auto arrays_of = [&](const Step& step) {
      const Step& address = steps[step.operands[0]];
      return address.operation == Operation::argument ? arguments.subspan(address.immediate, 1) : arguments;
    };
    bool has_data = !origin.empty();
    if (!program_.kernels[kernel].name.empty()) {
      if (!has_data && habits_[kernel].reads_only_sizes) return;
      for (Variable* argument : arguments) {
        mark(argument->elements(DType::f32), own);
        if (habits_[kernel].writes_integers)
          for (Origin& content : argument->memory().content) mark(content, own);
      }
    }
    for (const Step& step : steps)
      if (step.operation == Operation::load || step.operation == Operation::load_if)
        for (Variable* array : arrays_of(step)) has_data |= !array->elements(step.type).empty();
    for (const Step& step : steps)
      if (has_data && step.operation == Operation::store)
        for (Variable* array : arrays_of(step)) mark(array->elements(step.type), own);
  }

  // The code from the jump at `position` to its target, and as far as the jumps in there lead.
  void control_all_within_reach(std::span<const uint32_t> code, size_t position, Origin origin, Frame& frame) {
    size_t begin = position, end = position + 1;
    while (position < end) {
      const Instruction instruction = decode(code, position);
      mark(frame.control[position], origin);
      position = instruction.next;
      for (const auto& [field, numbers] : instruction.operands) {
        if (field != Field::label) continue;
        end = std::max<size_t>(end, numbers[0]);
        if (numbers[0] < begin) position = begin = numbers[0];
      }
    }
  }

  bool takes_memory(const Instruction& instruction) const {
    switch (instruction.opcode) {
      case Opcode::kernel: return habits_[instruction.operands[0].words[0]].allocates;
      case Opcode::reserve:
      case Opcode::alloc:
      case Opcode::grow:
      case Opcode::reshape:
      case Opcode::shape:
      case Opcode::list:
      case Opcode::list_insert:
      case Opcode::list_erase:
      case Opcode::call:
      case Opcode::call_import:
      case Opcode::ret: return true;
      default: return false;
    }
  }

  [[noreturn]] void refuse(std::span<const uint32_t> code, size_t position, Origin origin, const Frame& frame) const {
    // Memory has no site of its own, so the kernel that comes next stands for it.
    Origin user = "an output";
    for (size_t next = position; next < code.size();) {
      const Instruction instruction = decode(code, next);
      next = instruction.next;
      if (instruction.opcode != Opcode::kernel) continue;
      user = name_of_site(program_, instruction.operands[1].words[0]);
      break;
    }
    if (frame.control[position].empty())
      throw obstacle(fmt::format("the memory for {} has a size that depends on the data in {}", user, origin));
    throw obstacle(fmt::format("the data in {} decides whether or how often {} runs, which needs memory of its own",
                               frame.control[position], user));
  }

  const Program& program_;
  std::span<const KernelHabits> habits_;
  std::vector<Frame> frames_;
  std::vector<Variable*> operands_;  // Of the instruction at hand.
  bool has_changed_ = false;
};

}  // namespace

void check_data_dependence(const Program& program, std::span<const uint32_t> functions,
                           std::span<const StatePair> pairs, std::span<const KernelHabits> habits) {
  DataFlow(program, habits).check(functions, pairs);
}

std::string_view name_of_site(const Program& program, uint32_t site) {
  const std::vector<uint32_t>& sources = program.sites[site].sources;
  // Of the nodes in a fused kernel, the last gives its result.
  if (sources.empty() || program.sources[sources.back()].empty()) return "the model";
  return program.sources[sources.back()];
}

}  // namespace pliant
