#include "vm/program/kernel_description.h"

#include <fmt/format.h>

#include <bit>
#include <iterator>

#include "vm/core/error.h"

namespace pliant {
namespace {

static_assert([] {
  for (size_t number = 0; number < std::size(kOperations); ++number)
    if (static_cast<size_t>(kOperations[number].operation) != number) return false;
  return true;
}());

bool opens_loop(Operation operation) { return operation == Operation::loop || operation == Operation::range_loop; }
bool has_value(Operation operation) { return operation != Operation::end_loop && operation != Operation::store; }

class Verifier {
 public:
  Verifier(const KernelDescription& description, uint32_t argument_count)
      : steps_(description.steps), argument_count_(argument_count), values_(steps_.size()) {}

  void run() {
    for (at_ = 0; at_ < steps_.size(); ++at_) {
      const Step& step = steps_[at_];
      require(static_cast<size_t>(step.operation) < std::size(kOperations), "operation {} is unknown",
              static_cast<int>(step.operation));
      check_operands(step);
      if (step.operation != Operation::end_loop) check_types(step);
      check_immediate(step);
      track_loops(step);
    }
    if (!loops_.empty()) throw Error(ErrorCode::file, "kernel step {}: the loop is never closed", loops_.back());
  }

 private:
  struct Value {
    bool visible = false;
    bool differs_by_lane = false;
  };

  template <typename... Args>
  void require(bool condition, fmt::format_string<Args...> format, Args&&... args) const {
    if (condition) return;
    throw Error(ErrorCode::file, "kernel step {}: {}", at_, fmt::format(format, std::forward<Args>(args)...));
  }

  void check_operands(const Step& step) {
    for (int i = 0; i < 3; ++i) {
      const uint32_t operand = step.operands[i];
      if (i >= info(step.operation).arity) {
        require(operand == 0, "{} has no operand {}, so it must be 0, not {}", step.operation, i, operand);
        continue;
      }
      require(operand < at_ && values_[operand].visible, "%{} is not a value that is visible here", operand);
      values_[at_].differs_by_lane |= values_[operand].differs_by_lane;
    }
  }

  void check_types(const Step& step) const {
    require(dtype_numbered(static_cast<int64_t>(step.type)).has_value(), "type {} is unknown",
            static_cast<int>(step.type));
    require(accepts(step.operation, step.type), "{} does not accept {}", step.operation, step.type);

    const auto type_of = [&](int operand) { return steps_[step.operands[operand]].type; };
    const auto expect = [&](DType result, std::initializer_list<DType> operands) {
      require(step.type == result, "{} gives {}, not {}", step.operation, result, step.type);
      for (int i = 0; i < info(step.operation).arity; ++i) {
        const DType expected = operands.begin()[i];
        require(type_of(i) == expected, "operand {} of {} must be {}, not {}", i, step.operation, expected, type_of(i));
      }
    };
    const DType own = step.type;
    switch (step.operation) {
      case Operation::argument:
      case Operation::loop:
      case Operation::range_loop:
      case Operation::check_index: return expect(DType::i64, {DType::i64, DType::i64});
      case Operation::load:
      case Operation::load_if: return expect(own, {DType::i64, DType::i64, DType::boolean});
      case Operation::store: return expect(own, {DType::i64, DType::i64, own});
      case Operation::select: return expect(own, {DType::boolean, own, own});
      case Operation::cast: return;
      case Operation::from_half: return expect(DType::f32, {DType::u16});
      case Operation::to_half: return expect(DType::u16, {DType::f32});
      case Operation::bitcast:
        return require(type_of(0) != DType::boolean && size_of(type_of(0)) == size_of(own),
                       "the bits of {} cannot be taken as {}", type_of(0), own);
      default:
        if (is_comparison(step.operation)) return expect(DType::boolean, {type_of(0), type_of(0)});
        return expect(own, {own, own});
    }
  }

  void check_immediate(const Step& step) const {
    int64_t limit = 1;
    if (step.operation == Operation::constant) return;
    if (step.operation == Operation::argument) limit = argument_count_;
    if (step.operation == Operation::check_index) limit = std::numeric_limits<int32_t>::max();  // Returned, plus 1.
    if (opens_loop(step.operation)) limit = kVectorLoop + 1;
    require(step.immediate >= 0 && step.immediate < limit, "the immediate of {} must be in [0, {}), not {}",
            step.operation, limit, step.immediate);
  }

  void track_loops(const Step& step) {
    const Operation operation = step.operation;
    if (operation == Operation::end_loop) return close_loop();
    if (operation == Operation::load || operation == Operation::load_if || operation == Operation::store) {
      require(!values_[step.operands[0]].differs_by_lane, "an address must be the same for all lanes");
    }
    if (opens_loop(operation)) open_loop(step);
    if (is_reduction(operation)) require(!loops_.empty(), "{} is outside every loop", operation);
    values_[at_].visible = has_value(operation) && !is_reduction(operation);
    defined_.push_back(at_);
  }

  void open_loop(const Step& step) {
    require(loops_.size() < kMaxKernelLoopDepth, "loops are nested more than {} deep", kMaxKernelLoopDepth);
    require(!values_[at_].differs_by_lane, "a loop's extent must be the same for all lanes");
    if (step.operation == Operation::range_loop) {
      require(loops_.empty() && !has_range_loop_, "there may be only one range_loop, at the top level");
      has_range_loop_ = true;
    }
    if (step.immediate == kVectorLoop) {
      require(!in_vector_loop_, "a vector loop is inside another");
      in_vector_loop_ = values_[at_].differs_by_lane = true;
    }
    loops_.push_back(at_);
  }

  void close_loop() {
    require(!loops_.empty(), "there is no loop to end");
    const size_t loop = loops_.back();
    loops_.pop_back();
    if (steps_[loop].immediate == kVectorLoop) in_vector_loop_ = false;

    std::vector<size_t> results;
    for (; !defined_.empty() && defined_.back() >= loop; defined_.pop_back()) {
      Value& value = values_[defined_.back()];
      // A reduction that is visible already belongs to an inner loop, and ends here like any other value.
      value.visible = is_reduction(steps_[defined_.back()].operation) && !value.visible;
      value.differs_by_lane &= in_vector_loop_;
      if (value.visible) results.push_back(defined_.back());
    }
    defined_.insert(defined_.end(), results.begin(), results.end());
  }

  const std::vector<Step>& steps_;
  const uint32_t argument_count_;
  std::vector<Value> values_;
  std::vector<size_t> loops_;    // Open ones, outermost first.
  std::vector<size_t> defined_;  // The steps that belong to open loops or to the top level.
  size_t at_ = 0;
  bool in_vector_loop_ = false;
  bool has_range_loop_ = false;
};

std::string constant_text(const Step& step) {
  const auto bits = static_cast<uint64_t>(step.immediate);
  if (step.type == DType::f32) return fmt::to_string(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  if (step.type == DType::f64) return fmt::to_string(std::bit_cast<double>(bits));
  const int unused = 64 - info(step.type).bits;
  if (is_signed(step.type)) return fmt::to_string(static_cast<int64_t>(bits << unused) >> unused);
  return fmt::to_string(bits << unused >> unused);
}

}  // namespace

std::optional<Operation> operation_named(std::string_view name) {
  for (const OperationInfo& candidate : kOperations) {
    if (candidate.name == name) return candidate.operation;
  }
  return std::nullopt;
}

bool accepts(Operation operation, DType type) {
  if (type == DType::string || is_narrow(type)) return false;
  switch (info(operation).accepts) {
    case Accepts::any: return true;
    case Accepts::numbers: return type != DType::boolean;
    case Accepts::integers: return is_integer(type);
    case Accepts::bits: return !is_float(type);
    case Accepts::floats: return is_float(type);
  }
  return false;
}

void verify(const KernelDescription& description, uint32_t argument_count) {
  if (description.steps.size() > kMaxKernelSteps) {
    throw Error(ErrorCode::file, "a kernel has {} steps, but at most {} are allowed", description.steps.size(),
                kMaxKernelSteps);
  }
  Verifier(description, argument_count).run();
}

std::string to_string(const KernelDescription& description) {
  std::string text;
  size_t depth = 0;
  for (size_t at = 0; at < description.steps.size(); ++at) {
    const Step& step = description.steps[at];
    const Operation operation = step.operation;
    if (operation == Operation::end_loop && depth > 0) --depth;
    text.append(2 * depth, ' ');
    if (has_value(operation)) text += fmt::format("%{} = ", at);
    text += info(operation).name;
    if (operation != Operation::end_loop) text += fmt::format(" {}", step.type);
    for (int i = 0; i < info(operation).arity; ++i) text += fmt::format("{} %{}", i > 0 ? "," : "", step.operands[i]);
    if (operation == Operation::constant) text += " " + constant_text(step);
    if (operation == Operation::argument || operation == Operation::check_index) {
      text += fmt::format(" #{}", step.immediate);
    }
    if (opens_loop(operation)) {
      if (step.immediate == kVectorLoop) text += " vector";
      ++depth;
    }
    text += '\n';
  }
  return text;
}

}  // namespace pliant
