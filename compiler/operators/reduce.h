#pragma once

#include "compiler/builder/builder.h"

// Reductions. Each leaves the axes that it runs over in place with size 1, for `drop_axes` to remove.
namespace pliant {

// For each axis of a tensor, the condition that it is one of the set.
using AxisSet = Dims;

AxisSet axis_set(Builder& b, int64_t rank, const Dims& axes);  // They may be negative, and are checked.
AxisSet one_axis(int64_t rank, int64_t axis);
AxisSet axes_from(int64_t rank, int64_t first);  // `first` counts from 0, and may be `rank`.

// Removes axes of size 1. If the set is only known at run time, it is checked to have `count` members.
Value drop_axes(Builder& b, Value x, const AxisSet& axes, int64_t count);

// Like `elementwise`, where the other operands are known to broadcast to the first.
Value over_first(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& compute);

// `operation` over the elements, each passed through `term` if that is given.
Value reduce(Builder& b, Operation operation, Value x, const AxisSet& axes,
             const std::function<Expr(const Expr&)>& term = nullptr);

Value sum(Builder& b, Value x, const AxisSet& axes);
Value sum_of_squares(Builder& b, Value x, const AxisSet& axes);
Value mean(Builder& b, Value x, const AxisSet& axes);
Value mean_square(Builder& b, Value x, const AxisSet& axes);
Value l1_norm(Builder& b, Value x, const AxisSet& axes);
Value l2_norm(Builder& b, Value x, const AxisSet& axes);
Value log_sum(Builder& b, Value x, const AxisSet& axes);
Value log_sum_exp(Builder& b, Value x, const AxisSet& axes);

enum class Tie : uint8_t { first, last };
// The i64 position of the result of reduce_min or reduce_max. NaN beats every number.
Value position_of(Builder& b, Operation extreme, Value x, int64_t axis, Tie tie);

// These have the shape of `x`.
Value softmax(Builder& b, Value x, const AxisSet& axes);
Value log_softmax(Builder& b, Value x, const AxisSet& axes);
Value hardmax(Builder& b, Value x, int64_t axis);
// Softmax, but a row that is -infinity throughout, as attention's masks can make it, gives zeros and not NaN.
Value safe_softmax(Builder& b, Value x, int64_t axis);

}  // namespace pliant
