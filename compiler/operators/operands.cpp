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

Dims counted_elements(Builder& b, Value list, int64_t count, std::string_view name) {
  b.require_equal(count, product(list.shape()), fmt::format("expected {} to have {{}} elements, found {{}}", name));
  return b.elements(b.reshape(list, {count}));
}

void require_between(Builder& b, Value x, const Dim& low, const Dim& high, std::string_view name) {
  if (!is_integer(x.dtype())) throw Error(ErrorCode::model, "expected {} to be integers, found {}", name, x.type());
  const auto extreme = [&](Operation operation) {
    return b.element(b.map({}, [&](const Dims&) {
      return b.reduce(operation, x.shape(), [&](const Dims& index) { return cast(x[index], DType::i64); });
    }));
  };
  const Dim least = extreme(Operation::reduce_min), greatest = extreme(Operation::reduce_max);
  b.require(both(less_equal(low, least), less_equal(greatest, high)),
            fmt::format("expected {} to be from {{}} to {{}}, found {{}} to {{}}", name), {low, high, least, greatest});
}

Dim checked_position(Builder& b, const Dim& position, const Dim& size) {
  b.require(both(less_equal(-size, position), less(position, size)), "index {} is out of range for an axis of size {}",
            {position, size});
  return select(less(position, 0), position + size, position);
}

}  // namespace pliant
