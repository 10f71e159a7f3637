#include "compiler/operators/operands.h"

#include <fmt/format.h>

namespace pliant {

Dims checked_axes(Builder& b, const Dims& axes, int64_t rank) {
  if (std::ssize(axes) > rank) throw Error(ErrorCode::model, "expected at most {} axes, found {}", rank, axes.size());
  Dims checked;
  for (const Dim& axis : axes) {
    b.require(both(less_equal(-rank, axis), less(axis, rank)), "axis {} is out of range for rank {}", {axis, rank});
    const Dim from_zero = select(less(axis, 0), axis + rank, axis);
    for (const Dim& earlier : checked)
      b.require(not_equal(earlier, from_zero), "expected distinct axes, found axis {} twice", {from_zero});
    checked.push_back(from_zero);
  }
  return checked;
}

Dims spread_over_axes(const Dims& axes, const Dims& values, Dims otherwise) {
  for (int64_t axis = 0; axis < std::ssize(otherwise); ++axis)
    for (size_t i = 0; i < axes.size(); ++i) otherwise[axis] = select(equal(axes[i], axis), values[i], otherwise[axis]);
  return otherwise;
}

Dims leading_axes(int64_t count) {
  Dims axes;
  for (int64_t axis = 0; axis < count; ++axis) axes.emplace_back(axis);
  return axes;
}

void require_sizes(Builder& b, const Dims& sizes, std::string_view name) {
  for (const Dim& size : sizes) {
    if (size.range().low >= 0) continue;
    b.require(both(less_equal(0, size), less_equal(size, kMaxElements)),
              fmt::format("expected the sizes in {} to be from 0 to 2^48, found {{}}", name), {size});
  }
}

void expect_count(const Dims& items, int64_t count, std::string_view name) {
  if (std::ssize(items) != count)
    throw Error(ErrorCode::model, "expected {} to have {} elements, found {}", name, count, items.size());
}

Dim checked_position(Builder& b, const Dim& position, const Dim& size) {
  b.require(both(less_equal(-size, position), less(position, size)), "index {} is out of range for an axis of size {}",
            {position, size});
  return select(less(position, 0), position + size, position);
}

}  // namespace pliant
