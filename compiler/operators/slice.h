#pragma once

#include "compiler/builder/builder.h"

// Operators that cut a tensor into views.
namespace pliant {

struct Progression {
  Dim first;  // In range unless `count` is 0.
  Dim step;
  Dim count;
};
// The positions that `slice` takes from an axis of this `size`.
Progression progression(const Builder& b, const Dim& size, const Dim& start, const Dim& end, Dim step);

// Bounds may count from the end, and are clamped to the axis. With a negative step, the start is clamped to an element.
Value slice(Builder& b, Value x, const Dims& axes, const Dims& starts, const Dims& ends, const Dims& steps);
// `sizes` must add up to the axis.
Values split(Builder& b, Value x, int64_t axis, const Dims& sizes);
// `count` equal parts, but for a smaller last one.
Values split_evenly(Builder& b, Value x, int64_t axis, int64_t count);

}  // namespace pliant
