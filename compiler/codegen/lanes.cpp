#include "compiler/codegen/lanes.h"

#include <algorithm>
#include <limits>

namespace pliant::codegen {
namespace {

Value stride_of(const LaneValue& lanes) { return lanes.is_linear() ? lanes.stride : like(lanes.value, 0); }

Value surely_all(const LaneValue& lanes) {
  if (lanes.is_uniform()) return lanes.value;
  return lanes.surely_all ? lanes.surely_all : constant(lanes.value, DType::boolean, 0);
}

Value maybe_any(const LaneValue& lanes) {
  if (lanes.is_uniform()) return lanes.value;
  return lanes.maybe_any ? lanes.maybe_any : constant(lanes.value, DType::boolean, 1);
}

// These keep a constant, so that a branch on it is never emitted.
Value both(Value a, Value b) { return a.is_constant() ? select(a, b, a) : b.is_constant() ? select(b, a, b) : a & b; }
Value either(Value a, Value b) { return a.is_constant() ? select(a, a, b) : b.is_constant() ? select(b, b, a) : a | b; }

// The ends of a value's active lanes. They bound the others if `ordered` holds, which fails when the lanes wrap around.
struct Bounds {
  Value lowest;
  Value highest;
  Value ordered;
};

std::optional<Bounds> bounds_of(const LaneValue& lanes, const LaneGroup& group) {
  if (lanes.is_uniform()) return Bounds{lanes.value, lanes.value, constant(lanes.value, DType::boolean, 1)};
  if (!lanes.is_linear()) return std::nullopt;
  std::optional<int64_t> stride = lanes.stride.known_integer();
  constexpr int64_t kWrapsAtMostOnce = std::numeric_limits<int32_t>::max();
  if (!stride || *stride < -kWrapsAtMostOnce || *stride > kWrapsAtMostOnce) return std::nullopt;
  Value lowest = lanes.value;
  Value highest = lanes.value + (group.count - 1) * *stride;
  if (*stride < 0) std::swap(lowest, highest);
  return Bounds{lowest, highest, lowest <= highest};
}

void add_comparison_shortcuts(LaneValue& result, Operation operation, std::span<const LaneValue> operands,
                              const LaneGroup& group) {
  // A tail of unknown length is masked anyway.
  if (!group.count.is_constant()) return;
  std::optional<Bounds> a = bounds_of(operands[0], group);
  std::optional<Bounds> b = bounds_of(operands[1], group);
  if (!a || !b) return;
  auto holds = [&](Value left, Value right) { return operation == Operation::less ? left < right : left <= right; };
  Value ordered = both(a->ordered, b->ordered);
  result.surely_all = ordered & holds(a->highest, b->lowest);
  result.maybe_any = ~ordered | holds(a->lowest, b->highest);
}

}  // namespace

Value LaneGroup::active() const { return lane_numbers(count, DType::i32, width) < convert(count, DType::i32); }

Value LaneGroup::plain(const LaneValue& lanes) const {
  if (!lanes.is_linear()) return lanes.value;
  return lanes.value + lane_numbers(count, DType::i64, width) * lanes.stride;
}

std::optional<LaneValue> linear_result(const Step& step, std::span<const LaneValue> operands) {
  if (step.type != DType::i64 || std::ranges::any_of(operands, &LaneValue::is_varying) ||
      std::ranges::none_of(operands, &LaneValue::is_linear))
    return std::nullopt;
  const LaneValue& a = operands.front();
  const LaneValue& b = operands.back();
  switch (step.operation) {
    case Operation::cast: return a;
    case Operation::neg: return LaneValue{-a.value, -a.stride};
    case Operation::add: return LaneValue{a.value + b.value, stride_of(a) + stride_of(b)};
    case Operation::sub: return LaneValue{a.value - b.value, stride_of(a) - stride_of(b)};
    case Operation::mul:
      if (a.is_linear() && b.is_linear()) return std::nullopt;
      return LaneValue{a.value * b.value, a.is_linear() ? a.stride * b.value : a.value * b.stride};
    case Operation::select:
      return LaneValue{select(a.value, operands[1].value, operands[2].value),
                       select(a.value, stride_of(operands[1]), stride_of(operands[2]))};
    default: return std::nullopt;
  }
}

void add_shortcuts(LaneValue& result, Operation operation, std::span<const LaneValue> operands,
                   const LaneGroup& group) {
  const LaneValue& a = operands.front();
  const LaneValue& b = operands.back();
  switch (operation) {
    case Operation::less:
    case Operation::less_equal: return add_comparison_shortcuts(result, operation, operands, group);
    case Operation::bit_and:
      result.surely_all = both(surely_all(a), surely_all(b));
      result.maybe_any = both(maybe_any(a), maybe_any(b));
      return;
    case Operation::bit_or:
      result.surely_all = either(surely_all(a), surely_all(b));
      result.maybe_any = either(maybe_any(a), maybe_any(b));
      return;
    case Operation::bit_not:
      result.surely_all = ~maybe_any(a);
      result.maybe_any = ~surely_all(a);
      return;
    default: return;
  }
}

}  // namespace pliant::codegen
