#include "compiler/operators/reduce.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/reciprocal.h"
#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"

namespace pliant {
namespace {

// `shape` with 1 for each axis that is outside the set.
Dims sizes_within(Dims shape, const AxisSet& axes) {
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = select(axes[axis], shape[axis], 1);
  return shape;
}

Dims sizes_outside(Dims shape, const AxisSet& axes) {
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = select(axes[axis], 1, shape[axis]);
  return shape;
}

Value each(Builder& b, Value x, const std::function<Expr(const Expr&)>& function) {
  return b.map(x.shape(), [&](const Dims& index) { return through_float(x[index], function); });
}

Value per_element(Builder& b, Value total, Value x, const AxisSet& axes) {
  const Dim count = product(sizes_within(x.shape(), axes));
  return b.map(total.shape(), [&](const Dims& index) { return total[index] / cast(count, total.dtype()); });
}

Value position_or_size(Builder& b, Operation extreme, Value x, int64_t axis, Tie tie) {
  const Value best = reduce(b, extreme, x, one_axis(x.rank(), axis));
  const bool is_first = tie == Tie::first;
  // Twice as many of these fit a vector.
  const DType type = x.dim(axis).range().high <= std::numeric_limits<int32_t>::max() ? DType::i32 : DType::i64;
  return b.map(best.shape(), [&](const Dims& index) {
    const auto candidate = [&](const Dims& k) {
      const Expr element = x[replaced(index, axis, k[0])];
      const Expr matches = equal(element, best[index]);
      return select(is_float(x.dtype()) ? matches | is_nan(element) : matches, cast(k[0], type),
                    cast(is_first ? x.dim(axis) : 0, type));
    };
    return cast(b.reduce(is_first ? Operation::reduce_min : Operation::reduce_max, {x.dim(axis)}, candidate),
                DType::i64);
  });
}

// A term of a sum of powers whose largest is 1. One that is too small to count is raised, since some CPUs take a
// hundred times as long over subnormal numbers.
Expr power_in_sum(const Expr& shifted) { return exp(max(shifted, shifted.type() == DType::f64 ? -700 : -80)); }

// Attention divides its scores by a constant, and then may mask them. Dividing takes as long as the exponential, and
// multiplying by the reciprocal adds less error than that does.
Value with_division_as_product(Builder& b, Value x, int depth = 3) {
  if (depth == 0 || !is_op(x, Op::map) || x.dtype() != DType::f32) return x;
  const Expr& body = x.node()->body[0];
  Exprs operands = body->operands;
  std::optional<Expr> changed = times_reciprocal(body);
  if (body->operation == Operation::add || body->operation == Operation::select) {
    for (Expr& operand : operands)
      if (is_load(operand)) operand = load_from(with_division_as_product(b, operand->tensor, depth - 1), operand);
    if (operands != body->operands) changed = apply(body->operation, operands);
  }
  return changed ? b.map(x.shape(), [&](const Dims&) { return *changed; }) : x;
}

// What softmax gives for a row that is -infinity throughout.
enum class EmptyRow : uint8_t { nan, zeros };

Value normalized_powers(Builder& b, Value scores, const AxisSet& axes, EmptyRow empty_row) {
  const Value x = with_division_as_product(b, scores);
  // The selects are the same along a row, so they cost nothing for each element.
  const auto unless = [&](const Expr& is_empty, const Expr& value) {
    return empty_row == EmptyRow::zeros ? select(is_empty, 0, value) : value;
  };
  const Value powers = over_first(b, {x, reduce(b, Operation::reduce_max, x, axes)}, [&](const Exprs& e) {
    return through_float(e[0] - unless(equal(e[1], -HUGE_VAL), e[1]), [](const Expr& shifted) { return exp(shifted); });
  });
  return over_first(b, {powers, sum(b, powers, axes)},
                    [&](const Exprs& e) { return e[0] * unless(equal(e[1], 0), 1 / e[1]); });
}

}  // namespace

AxisSet axis_set(Builder& b, int64_t rank, const Dims& axes) {
  AxisSet set(rank, 0);
  for (const Dim& axis : axes) {
    b.require(both(less_equal(-rank, axis), less(axis, rank)), "axis {} is out of range for rank {}", {axis, rank});
    for (int64_t candidate = 0; candidate < rank; ++candidate)
      set[candidate] = either(set[candidate], either(equal(axis, candidate), equal(axis, candidate - rank)));
  }
  return set;
}

AxisSet one_axis(int64_t rank, int64_t axis) { return replaced(AxisSet(rank, 0), normalize_axis(axis, rank), 1); }

AxisSet axes_from(int64_t rank, int64_t first) {
  AxisSet set;
  for (int64_t axis = 0; axis < rank; ++axis) set.emplace_back(axis >= first ? 1 : 0);
  return set;
}

Value drop_axes(Builder& b, Value x, const AxisSet& axes, int64_t count) {
  if (fixed_shape(axes)) count = std::ranges::count(axes, Dim(1));
  Dims shape(std::max<int64_t>(x.rank() - count, 0), 1);
  Dim dropped = 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    for (int64_t target = 0; target < std::ssize(shape); ++target)
      shape[target] = select(both(negate(axes[axis]), equal(axis - dropped, target)), x.dim(axis), shape[target]);
    dropped = dropped + axes[axis];
  }
  b.require_equal(count, dropped, "expected {} different axes, found {}");
  return b.reshape(x, shape);
}

Value over_first(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& compute) {
  const Dims& shape = operands[0].shape();
  return b.map(shape, [&](const Dims& index) {
    Exprs elements;
    for (const Value operand : operands) elements.push_back(broadcast_element(operand, shape, index));
    return compute(elements);
  });
}

Value reduce(Builder& b, Operation operation, Value x, const AxisSet& axes,
             const std::function<Expr(const Expr&)>& term) {
  return b.map(sizes_outside(x.shape(), axes), [&](const Dims& outer) {
    return b.reduce(operation, sizes_within(x.shape(), axes), [&](Dims index) {
      // On each axis, one of the two indices has extent 1.
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] + outer[axis];
      return term ? term(x[index]) : x[index];
    });
  });
}

Value sum(Builder& b, Value x, const AxisSet& axes) { return reduce(b, Operation::reduce_sum, x, axes); }

Value sum_of_squares(Builder& b, Value x, const AxisSet& axes) {
  return reduce(b, Operation::reduce_sum, x, axes, [](const Expr& e) { return e * e; });
}

Value mean(Builder& b, Value x, const AxisSet& axes) {
  // The mean of 32-bit integers fits their type where their sum does not.
  if (is_integer(x.dtype()) && size_of(x.dtype()) < 8) return cast(b, mean(b, cast(b, x, DType::i64), axes), x.dtype());
  return per_element(b, sum(b, x, axes), x, axes);
}

Value mean_square(Builder& b, Value x, const AxisSet& axes) {
  return per_element(b, sum_of_squares(b, x, axes), x, axes);
}

Value l1_norm(Builder& b, Value x, const AxisSet& axes) {
  return reduce(b, Operation::reduce_sum, x, axes, [](const Expr& e) { return abs(e); });
}

Value l2_norm(Builder& b, Value x, const AxisSet& axes) {
  if (is_integer(x.dtype())) return cast(b, l2_norm(b, cast(b, x, DType::f64), axes), x.dtype());
  return each(b, sum_of_squares(b, x, axes), [](const Expr& e) { return sqrt(e); });
}

Value log_sum(Builder& b, Value x, const AxisSet& axes) {
  return each(b, sum(b, x, axes), [](const Expr& e) { return log(e); });
}

Value log_sum_exp(Builder& b, Value x, const AxisSet& axes) {
  if (is_integer(x.dtype())) return cast(b, log_sum_exp(b, cast(b, x, DType::f64), axes), x.dtype());
  const Value largest = reduce(b, Operation::reduce_max, x, axes);
  // Taking off an infinite maximum would give NaN.
  const Value powers = over_first(
      b, {x, largest}, [](const Exprs& e) { return power_in_sum(e[0] - select(abs(e[1]) < HUGE_VAL, e[1], 0)); });
  return over_first(b, {sum(b, powers, axes), largest}, [](const Exprs& e) { return log(e[0]) + e[1]; });
}

Value position_of(Builder& b, Operation extreme, Value x, int64_t axis, Tie tie) {
  axis = normalize_axis(axis, x.rank());
  b.require(either(less(0, x.dim(axis)), equal(product(removed(x.shape(), axis)), 0)),
            "expected at least one element to choose from along axis {}, found none", {axis});
  return position_or_size(b, extreme, x, axis, tie);
}

Value softmax(Builder& b, Value x, const AxisSet& axes) { return normalized_powers(b, x, axes, EmptyRow::nan); }

Value safe_softmax(Builder& b, Value x, int64_t axis) {
  return normalized_powers(b, x, one_axis(x.rank(), axis), EmptyRow::zeros);
}

Value log_softmax(Builder& b, Value x, const AxisSet& axes) {
  const Value shifted =
      over_first(b, {x, reduce(b, Operation::reduce_max, x, axes)}, [](const Exprs& e) { return e[0] - e[1]; });
  const Value total = reduce(b, Operation::reduce_sum, shifted, axes, power_in_sum);
  return over_first(b, {shifted, total}, [](const Exprs& e) { return e[0] - log(e[1]); });
}

Value hardmax(Builder& b, Value x, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  const Value winner = position_or_size(b, Operation::reduce_max, x, axis, Tie::first);
  return b.map(x.shape(), [&](const Dims& index) {
    return cast(equal(winner[replaced(index, axis, 0)], Expr(index[axis])), x.dtype());
  });
}

}  // namespace pliant
