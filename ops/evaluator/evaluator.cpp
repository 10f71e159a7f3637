#include "ops/evaluator/evaluator.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ops/evaluator/lane_functions.h"
#include "vm/run/thread_state.h"

namespace pliant {
namespace {

// A block is long enough to hide the cost of choosing a step, and shorter for huge kernels, to bound their memory.
constexpr int64_t kMaxLanes = 256;
constexpr int64_t kMinLanes = 8;
constexpr int64_t kLaneBudget = 1 << 17;
constexpr int64_t kMaxTermsInTurn = 64;  // A longer reduction is halved, so that its rounding errors stay small.

// What one call knows about a step.
struct Value {
  LaneFunction function;
  std::byte* lanes;
  int64_t element_size;
  int64_t filled;        // A value that is the same for all lanes has one, until a step needs more.
  bool differs_by_lane;  // For a reduction: once its loop has ended.
  bool across_lanes;     // The step is a vector loop, or a reduction over one.
  uint32_t end;          // For a loop, its end_loop.
  uint32_t reduction;    // For a loop, one of its reductions; for a reduction, the next; 0 after the last.
};

template <typename Bits>
void repeat_first(std::byte* lanes, int64_t count) {
  for (int64_t i = 1; i < count; ++i) std::memcpy(lanes + i * sizeof(Bits), lanes, sizeof(Bits));
}

void fill(Value& value, int64_t count) {
  if (value.filled >= count) return;
  value.filled = count;
  switch (value.element_size) {
    case 1: return repeat_first<uint8_t>(value.lanes, count);
    case 2: return repeat_first<uint16_t>(value.lanes, count);
    case 4: return repeat_first<uint32_t>(value.lanes, count);
    default: return repeat_first<uint64_t>(value.lanes, count);
  }
}

int64_t* integers(const Value& value) { return reinterpret_cast<int64_t*>(value.lanes); }

// One for each thread, so that warm calls allocate nothing.
class Evaluator {
 public:
  void run(const KernelDescription& description, const Slot* arguments, int64_t begin, int64_t end, const Stop& stop) {
    stop_ = &stop;
    steps_ = description.steps;
    arguments_ = arguments;
    begin_ = begin;
    end_ = end;
    if (steps_.empty()) return;
    prepare();
    run_steps(0, steps_.size(), 1);
  }

 private:
  void prepare() {
    const auto count = static_cast<int64_t>(steps_.size());
    block_ = std::clamp(kLaneBudget / count, kMinLanes, kMaxLanes);
    const int64_t stride = (block_ + 8) * 8;  // The gap keeps values out of each other's cache sets.
    if (std::ssize(memory_) < count * stride) memory_.resize(count * stride);
    values_.assign(count, Value{});
    first_halves_.clear();

    uint32_t loops[kMaxKernelLoopDepth];
    size_t depth = 0;
    for (uint32_t at = 0; at < count; ++at) {
      const Step& step = steps_[at];
      Value& value = values_[at];
      if (step.operation == Operation::end_loop) {
        values_[loops[--depth]].end = at;
        continue;
      }
      value.lanes = memory_.data() + at * stride;
      value.element_size = size_of(step.type);
      for (int i = 0; i < info(step.operation).arity; ++i) {
        value.differs_by_lane |= values_[step.operands[i]].differs_by_lane;
      }
      if (step.operation == Operation::loop || step.operation == Operation::range_loop) {
        value.differs_by_lane = value.across_lanes = step.immediate == kVectorLoop;
        loops[depth++] = at;
      } else if (info(step.operation).arity > 0) {
        value.function = lane_function(step.operation, step.type, steps_[step.operands[0]].type);
      }
      if (is_reduction(step.operation)) {
        Value& loop = values_[loops[depth - 1]];
        value.reduction = loop.reduction;
        loop.reduction = at;
        value.across_lanes = loop.across_lanes;
        value.differs_by_lane &= !loop.across_lanes;
      }
    }
  }

  // `active` counts the lanes of the enclosing vector loop's block.
  void run_steps(size_t first, size_t last, int64_t active) {
    for (size_t at = first; at < last; ++at) {
      const Step& step = steps_[at];
      Value& value = values_[at];
      const int64_t count = value.differs_by_lane || value.across_lanes ? active : 1;
      switch (step.operation) {
        case Operation::argument: std::memcpy(value.lanes, &arguments_[step.immediate], sizeof(Slot)); break;
        case Operation::constant:
          *integers(value) = step.type == DType::boolean ? (step.immediate & 0xff) != 0 : step.immediate;
          break;
        case Operation::loop:
          run_loop(at, 0, *integers(values_[step.operands[0]]), active);
          at = value.end;
          continue;
        case Operation::range_loop:
          run_loop(at, begin_, end_, active);
          at = value.end;
          continue;
        case Operation::reduce_sum:
        case Operation::reduce_product:
        case Operation::reduce_min:
        case Operation::reduce_max:
          value.function(value.lanes, value.lanes, operand(step, 0, count), nullptr, count);
          continue;
        case Operation::check_index: check_index(step, value, count); break;
        default:
          value.function(value.lanes, operand(step, 0, count), operand(step, 1, count), operand(step, 2, count), count);
      }
      value.filled = count;
    }
  }

  const void* operand(const Step& step, int number, int64_t count) {
    if (number >= info(step.operation).arity) return nullptr;
    Value& value = values_[step.operands[number]];
    fill(value, count);
    return value.lanes;
  }

  void check_index(const Step& step, const Value& result, int64_t count) {
    const auto* indices = static_cast<const int64_t*>(operand(step, 0, count));
    const auto* sizes = static_cast<const int64_t*>(operand(step, 1, count));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[i], size = sizes[i];
      if (size <= 0 || index >= size || index < -size) throw IndexFailure{step.immediate, index, size};
      integers(result)[i] = index < 0 ? index + size : index;
    }
  }

  void run_loop(size_t at, int64_t begin, int64_t end, int64_t active) {
    Value& loop = values_[at];
    const int64_t stride = loop.across_lanes ? block_ : 1;
    if (loop.reduction != 0 && begin < end && (static_cast<uint64_t>(end) - begin) / stride > kMaxTermsInTurn)
      return run_halves(at, begin, end, active);
    const auto lanes_from = [&](int64_t index) {
      return static_cast<int64_t>(std::min<uint64_t>(stride, static_cast<uint64_t>(end) - index));
    };
    if (loop.across_lanes) active = begin < end ? lanes_from(begin) : 1;

    for (uint32_t next = loop.reduction; next != 0; next = values_[next].reduction) {
      Value& reduction = values_[next];
      write_identity(steps_[next].operation, steps_[next].type, reduction.lanes);
      reduction.filled = 1;
      if (reduction.differs_by_lane || reduction.across_lanes) fill(reduction, active);
    }
    for (int64_t index = begin; index < end;) {
      stop_->check();
      const int64_t count = lanes_from(index);
      for (int64_t i = 0; i < count; ++i) integers(loop)[i] = index + i;
      loop.filled = count;
      run_steps(at + 1, loop.end, loop.across_lanes ? count : active);
      index += count;
    }
    if (!loop.across_lanes) return;
    for (uint32_t next = loop.reduction; next != 0; next = values_[next].reduction) fold_lanes(values_[next]);
  }

  void run_halves(size_t at, int64_t begin, int64_t end, int64_t active) {
    const int64_t middle = std::midpoint(begin, end);
    run_loop(at, begin, middle, active);
    const size_t start = first_halves_.size();
    for (uint32_t next = values_[at].reduction; next != 0; next = values_[next].reduction)
      first_halves_.insert(first_halves_.end(), values_[next].lanes, values_[next].lanes + block_ * 8);
    run_loop(at, middle, end, active);
    const std::byte* first_half = first_halves_.data() + start;
    for (uint32_t next = values_[at].reduction; next != 0; next = values_[next].reduction, first_half += block_ * 8) {
      const Value& total = values_[next];
      total.function(total.lanes, total.lanes, first_half, nullptr, total.filled);
    }
    first_halves_.resize(start);
  }

  // Pairwise, which loses the least precision.
  static void fold_lanes(Value& value) {
    while (value.filled > 1) {
      const int64_t pairs = value.filled / 2;
      value.filled -= pairs;
      value.function(value.lanes, value.lanes, value.lanes + value.filled * value.element_size, nullptr, pairs);
    }
  }

  std::span<const Step> steps_;
  const Slot* arguments_ = nullptr;
  const Stop* stop_ = nullptr;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t block_ = 0;
  std::vector<Value> values_;
  std::vector<std::byte> memory_;
  std::vector<std::byte> first_halves_;  // A stack of the totals that wait for their second half.
};

}  // namespace

int32_t evaluate(const Slot* arguments, int64_t begin, int64_t end, const void* description, const Stop& stop) {
  std::shared_ptr<void>& kept = thread_state().evaluator;
  if (!kept) kept = std::make_shared<Evaluator>();
  Evaluator& evaluator = *static_cast<Evaluator*>(kept.get());
  evaluator.run(*static_cast<const KernelDescription*>(description), arguments, begin, end, stop);
  return 0;
}

}  // namespace pliant
