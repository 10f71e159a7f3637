#include "compiler/operators/slice.h"

#include "compiler/builder/nonempty.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

// `bound` counted from the start. It may be outside the axis, but is far from the 64-bit extremes.
Dim from_start(Dim bound, const Dim& size) {
  if (bound.range().low > kMaxElements) return size;
  if (bound.range().high < -kMaxElements) return -1;
  if (bound.range().low == saturating::kMin) bound = clamp(bound, -size - 1, size);
  return select(less(bound, 0), bound + size, bound);
}

}  // namespace

// Each bound is clamped only on the side where that changes a count above 0, which keeps the formulas short.
Progression progression(const Builder& b, const Dim& size, const Dim& start, const Dim& end, Dim step) {
  step = clamp(step, -kMaxElements, kMaxElements);
  const Dim from = from_start(start, size), to = from_start(end, size);
  const Dim lowest = start.range().high < 0 ? size - min(size - from, size) : max(from, 0);
  const Dim is_forward = less(0, step);
  const Dim first = select(is_forward, lowest, min(max(from, 0), size - 1));
  const Dim distance = select(is_forward, min(to, size) - first, first - max(to, -1));
  const Dim count = ceil_div(distance, select(is_forward, step, -step));
  return {given_nonempty(b, first), step, count == size ? size : given_nonempty(b, max(count, 0))};
}

Value slice(Builder& b, Value x, const Dims& axes, const Dims& starts, const Dims& ends, const Dims& steps) {
  expect_count(ends, std::ssize(starts), "the ends");
  expect_count(axes, std::ssize(starts), "the axes");
  expect_count(steps, std::ssize(starts), "the steps");
  for (const Dim& step : steps) b.require(not_equal(step, 0), "expected a step other than 0");
  const Dims checked = checked_axes(b, axes, x.rank());
  const Dims start = spread_over_axes(checked, starts, Dims(x.rank(), 0));
  const Dims end = spread_over_axes(checked, ends, Dims(x.rank(), saturating::kMax));
  const Dims step = spread_over_axes(checked, steps, Dims(x.rank(), 1));

  std::vector<Progression> taken;
  Dims shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    shape.push_back(taken.emplace_back(progression(b, x.dim(axis), start[axis], end[axis], step[axis])).count);
  return b.map(shape, [&](Dims index) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = taken[axis].first + index[axis] * taken[axis].step;
    return x[index];
  });
}

Values split(Builder& b, Value x, int64_t axis, const Dims& sizes) {
  require_sizes(b, sizes, "the split");
  Dims starts{0};
  for (const Dim& size : sizes) starts.push_back(b.shortened(starts.back() + size));
  b.require_equal(x.dim(axis), starts.back(), "expected the parts to add up to {}, found {}");
  Values parts;
  for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(narrow_axis(b, x, axis, starts[i], sizes[i]));
  return parts;
}

Values split_evenly(Builder& b, Value x, int64_t axis, int64_t count) {
  if (count < 1) throw Error(ErrorCode::model, "expected at least one part, found {}", count);
  Dims sizes(count, ceil_div(x.dim(axis), count));
  sizes.back() = x.dim(axis) - sizes[0] * (count - 1);
  b.require(less_equal(0, sizes.back()),
            "an axis of size {} cannot be split into {} parts that are equal but for the last", {x.dim(axis), count});
  return split(b, x, axis, sizes);
}

}  // namespace pliant
