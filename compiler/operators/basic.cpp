#include "compiler/operators/basic.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace pliant {

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) throw Error(ErrorCode::model, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dims part_of(const Dims& dims, int64_t begin, int64_t end) {
  if (begin < 0 || begin > end || end > std::ssize(dims))
    throw Error(ErrorCode::model, "expected axes {} to {}, found the shape [{}]", begin, end, fmt::join(dims, ", "));
  return {dims.begin() + begin, dims.begin() + end};
}

void expect_rank(Value x, int64_t rank, std::string_view name) {
  if (x.rank() != rank) throw Error(ErrorCode::model, "expected {} to have rank {}, found {}", name, rank, x.type());
}

void require_shape(Builder& b, Value x, const Dims& shape, std::string_view name) {
  expect_rank(x, std::ssize(shape), name);
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    b.require_equal(shape[axis], x.dim(axis),
                    fmt::format("expected axis {} of {} to have size {{}}, found {{}}", axis, name));
}

Value with_shape(Builder& b, Value x, const Dims& shape, std::string_view name) {
  require_shape(b, x, shape, name);
  return b.map(shape, [&](const Dims& index) { return x[index]; });
}

Dims broadcast_shapes(Builder& b, const Dims& first, const Dims& second) {
  Dims shape = first.size() >= second.size() ? first : second;
  for (size_t back = 1; back <= std::min(first.size(), second.size()); ++back) {
    const Dim &x = first[first.size() - back], &y = second[second.size() - back];
    shape[shape.size() - back] = broadcast(x, y);
    if (x != y && x != 1 && y != 1)
      b.require(either(equal(x, y), either(equal(x, 1), equal(y, 1))),
                fmt::format("cannot broadcast [{}] with [{}]: on axis -{} the sizes are {{}} and {{}}",
                            fmt::join(first, ", "), fmt::join(second, ", "), back),
                {x, y});
  }
  return shape;
}

Expr broadcast_element(Value x, const Dims& shape, const Dims& index) {
  const int64_t skipped = std::ssize(shape) - x.rank();
  Dims own = part_of(index, skipped, std::ssize(index));
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (x.dim(axis) != shape[skipped + axis]) own[axis] = own[axis] * not_equal(x.dim(axis), 1);
  return x[own];
}

Value broadcast_to(Builder& b, Value x, const Dims& shape) {
  if (x.rank() > std::ssize(shape))
    throw Error(ErrorCode::model, "cannot broadcast {} to [{}]", x.type(), fmt::join(shape, ", "));
  for (int64_t back = 1; back <= x.rank(); ++back) {
    const Dim &from = x.dim(-back), &to = shape[shape.size() - back];
    if (from != to && from != 1)
      b.require(either(equal(from, to), equal(from, 1)),
                fmt::format("cannot broadcast [{}] to [{}]: on axis -{} the sizes are {{}} and {{}}",
                            fmt::join(x.shape(), ", "), fmt::join(shape, ", "), back),
                {from, to});
  }
  return b.map(shape, [&](const Dims& index) { return broadcast_element(x, shape, index); });
}

Value elementwise(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& compute) {
  Dims shape;
  for (const Value operand : operands) shape = broadcast_shapes(b, shape, operand.shape());
  return b.map(shape, [&](const Dims& index) {
    Exprs elements;
    for (const Value operand : operands) elements.push_back(broadcast_element(operand, shape, index));
    return compute(elements);
  });
}

Value fill(Builder& b, const Dims& shape, const Expr& value) {
  return b.map(shape, [&](const Dims&) { return value; });
}

Value cast(Builder& b, Value x, DType dtype) {
  return x.dtype() == dtype ? x : b.map(x.shape(), [&](const Dims& index) { return cast(x[index], dtype); });
}

Value transpose(Builder& b, Value x, const std::vector<int64_t>& permutation) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(permutation, axes))
    throw Error(ErrorCode::model, "expected a permutation of the axes of {}, found {}", x.type(), permutation);
  Dims shape;
  for (const int64_t axis : permutation) shape.push_back(x.dim(axis));
  return b.map(shape, [&](const Dims& index) {
    Dims source(index.size());
    for (size_t axis = 0; axis < index.size(); ++axis) source[permutation[axis]] = index[axis];
    return x[source];
  });
}

Value move_axis(Builder& b, Value x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.rank());
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return transpose(b, x, inserted(removed(axes, from), normalize_axis(to, x.rank()), from));
}

Value unsqueeze(Builder& b, Value x, int64_t axis) {
  return b.reshape(x, inserted(x.shape(), normalize_axis(axis, x.rank() + 1), 1));
}

Value reverse(Builder& b, Value x, int64_t axis) { return narrow_axis(b, x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value narrow_axis(Builder& b, Value x, int64_t axis, const Dim& start, const Dim& size, const Dim& step) {
  axis = normalize_axis(axis, x.rank());
  return b.map(replaced(x.shape(), axis, size),
               [&](const Dims& index) { return x[replaced(index, axis, start + index[axis] * step)]; });
}

Value pick(Builder& b, Value x, int64_t axis, const Dim& position) {
  axis = normalize_axis(axis, x.rank());
  return b.map(removed(x.shape(), axis), [&](const Dims& index) { return x[inserted(index, axis, position)]; });
}

}  // namespace pliant
