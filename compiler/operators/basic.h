#pragma once

#include "compiler/builder/builder.h"

// What nearly every operator is made of. Axes may be negative, and are checked.
namespace pliant {

// `axis` counted from 0, or a model error.
int64_t normalize_axis(int64_t axis, int64_t rank);

// A shape or an index with one axis changed, added or dropped. Here `axis` counts from 0.
template <typename T>
std::vector<T> replaced(std::vector<T> items, int64_t axis, std::type_identity_t<T> item) {
  items[axis] = std::move(item);
  return items;
}
template <typename T>
std::vector<T> inserted(std::vector<T> items, int64_t axis, std::type_identity_t<T> item) {
  items.insert(items.begin() + axis, std::move(item));
  return items;
}
template <typename T>
std::vector<T> removed(std::vector<T> items, int64_t axis) {
  items.erase(items.begin() + axis);
  return items;
}
Dims joined(Dims first, const Dims& second);
Dims part_of(const Dims& dims, int64_t begin, int64_t end);
inline Exprs as_exprs(const Dims& index) { return {index.begin(), index.end()}; }

// Throws a model error such as: expected X to have rank 3, found f32[2, 5].
void expect_rank(Value x, int64_t rank, std::string_view name);
// Checks the rank now and each size now or at run time.
void require_shape(Builder& b, Value x, const Dims& shape, std::string_view name);
// Checks the shape, and then uses its very formulas, so that nothing has to allow for broadcasting.
Value with_shape(Builder& b, Value x, const Dims& shape, std::string_view name);

// numpy's rule, with checks.
Dims broadcast_shapes(Builder& b, const Dims& first, const Dims& second);
// The element of `x` for an index into a `shape` that it is known to broadcast to.
Expr broadcast_element(Value x, const Dims& shape, const Dims& index);
Value broadcast_to(Builder& b, Value x, const Dims& shape);  // Checks that it does.
Value elementwise(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& compute);
Value fill(Builder& b, const Dims& shape, const Expr& value);
Value cast(Builder& b, Value x, DType dtype);

// Views.
Value transpose(Builder& b, Value x, const std::vector<int64_t>& permutation);
Value move_axis(Builder& b, Value x, int64_t from, int64_t to);
Value unsqueeze(Builder& b, Value x, int64_t axis);
Value reverse(Builder& b, Value x, int64_t axis);
// The caller knows that these two stay in bounds.
Value narrow_axis(Builder& b, Value x, int64_t axis, const Dim& start, const Dim& size, const Dim& step = 1);
Value pick(Builder& b, Value x, int64_t axis, const Dim& position);  // Drops the axis.

}  // namespace pliant
