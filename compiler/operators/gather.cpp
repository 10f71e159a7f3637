#include "compiler/operators/gather.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/search.h"

namespace pliant {
namespace {

// Requires that an index into `indices` is one into `x` too, `axis` aside.
void require_within(Builder& b, Value x, Value indices, int64_t axis) {
  expect_rank(indices, x.rank(), "the indices");
  for (int64_t other = 0; other < x.rank(); ++other)
    if (other != axis)
      b.require(less_equal(indices.dim(other), x.dim(other)),
                "expected axis {} of the indices to have a size of at most {}, found {}",
                {other, x.dim(other), indices.dim(other)});
}

Exprs element_index(Builder& b, Value x, Value indices, int64_t axis, const Dims& index) {
  return replaced(as_exprs(index), axis, b.checked(indices[index], x.dim(axis)));
}

// The shape of what the tuples in `indices` address.
Dims addressed_shape(Builder& b, Value x, Value indices, int64_t batch_rank) {
  if (batch_rank < 0 || batch_rank >= std::min(x.rank(), indices.rank()))
    throw Error(ErrorCode::model, "expected {} and its indices {} to have more than {} axes", x.type(), indices.type(),
                batch_rank);
  const std::optional<int64_t> length = indices.dim(-1).constant();
  if (!length)
    throw Error(ErrorCode::unsupported, "expected indices whose last axis has a fixed size, found {}", indices.type());
  if (*length > x.rank() - batch_rank)
    throw Error(ErrorCode::model, "expected indices into at most {} axes, found {}", x.rank() - batch_rank, *length);
  for (int64_t axis = 0; axis < batch_rank; ++axis)
    b.require_equal(x.dim(axis), indices.dim(axis), "expected the indices to have the batch size {}, found {}");
  return joined(removed(indices.shape(), indices.rank() - 1), part_of(x.shape(), batch_rank + *length, x.rank()));
}

// The index into `x` for an index into the addressed shape.
Exprs addressed_index(Builder& b, Value x, Value indices, int64_t batch_rank, const Dims& index) {
  const int64_t outer_rank = indices.rank() - 1;
  Exprs address = as_exprs(part_of(index, 0, batch_rank));
  for (int64_t i = 0; i < indices.dim(-1).constant_term(); ++i)
    address.push_back(b.checked(indices[joined(part_of(index, 0, outer_rank), {i})], x.dim(batch_rank + i)));
  address.insert(address.end(), index.begin() + outer_rank, index.end());
  return address;
}

Expr combined(const Expr& old, const Expr& update, Combine combine) {
  const bool is_bool = old.type() == DType::boolean;
  switch (combine) {
    case Combine::replace: return update;
    case Combine::add: return is_bool ? old | update : old + update;
    case Combine::multiply: return is_bool ? old & update : old * update;
    case Combine::min: return min(old, update);
    case Combine::max: return max(old, update);
  }
  return update;
}

}  // namespace

Value scatter(Builder& b, Value x, Value updates, Combine combine, const std::function<Exprs(const Dims&)>& address) {
  if (updates.dtype() != x.dtype())
    throw Error(ErrorCode::model, "expected {} updates, found {}", x.dtype(), updates.type());
  if (is_half(x.dtype()) && (combine == Combine::add || combine == Combine::multiply))
    return b.stored_as(scatter(b, cast(b, x, DType::f32), cast(b, updates, DType::f32), combine, address), x.dtype());
  return b.update(x, updates.shape(), [&](const Dims& index, Value current) {
    const Exprs target = address(index);
    return Builder::Assignment{target, cast(combined(current.at(target), updates[index], combine), x.dtype())};
  });
}

Value gather(Builder& b, Value x, Value indices, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  if (!is_integer(indices.dtype())) throw Error(ErrorCode::model, "expected integer indices, found {}", indices.type());
  const auto around = [&](const Dims& middle) {
    return joined(joined(part_of(x.shape(), 0, axis), middle), part_of(x.shape(), axis + 1, x.rank()));
  };
  // One index is read into a register, which makes the result a view.
  const bool is_single = product(indices.shape()) == 1;
  const Dim only = is_single ? checked_position(b, b.element(indices), x.dim(axis)) : 0;
  return b.map(around(indices.shape()), [&](const Dims& index) {
    const int64_t end = axis + indices.rank();
    const Exprs others = as_exprs(joined(part_of(index, 0, axis), part_of(index, end, std::ssize(index))));
    return x.at(inserted(others, axis, is_single ? only : b.checked(indices[part_of(index, axis, end)], x.dim(axis))));
  });
}

Value gather_elements(Builder& b, Value x, Value indices, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  require_within(b, x, indices, axis);
  return b.map(indices.shape(), [&](const Dims& index) { return x.at(element_index(b, x, indices, axis, index)); });
}

Value gather_nd(Builder& b, Value x, Value indices, int64_t batch_rank) {
  return b.map(addressed_shape(b, x, indices, batch_rank),
               [&](const Dims& index) { return x.at(addressed_index(b, x, indices, batch_rank, index)); });
}

Value reverse_prefixes(Builder& b, Value x, Value lengths, int64_t batch_axis, int64_t axis) {
  batch_axis = normalize_axis(batch_axis, x.rank());
  axis = normalize_axis(axis, x.rank());
  if (axis == batch_axis) throw Error(ErrorCode::model, "expected distinct axes, found axis {} twice", axis);
  require_shape(b, lengths, {x.dim(batch_axis)}, "the lengths");
  require_between(b, lengths, 0, x.dim(axis), "the lengths");
  return b.map(x.shape(), [&](const Dims& index) {
    const Expr length = cast(lengths[{index[batch_axis]}], DType::i64), position = index[axis];
    return x.at(replaced(as_exprs(index), axis, select(position < length, length - 1 - position, position)));
  });
}

Value compress(Builder& b, Value x, Value condition, int64_t axis) {
  expect_rank(condition, 1, "the condition");
  return gather(b, x, pick(b, nonzero(b, condition), 0, 0), axis);
}

Value scatter_elements(Builder& b, Value x, Value indices, Value updates, int64_t axis, Combine combine) {
  axis = normalize_axis(axis, x.rank());
  require_within(b, x, indices, axis);
  require_shape(b, updates, indices.shape(), "the updates");
  return scatter(b, x, updates, combine, [&](const Dims& index) { return element_index(b, x, indices, axis, index); });
}

Value scatter_nd(Builder& b, Value x, Value indices, Value updates, Combine combine) {
  require_shape(b, updates, addressed_shape(b, x, indices, 0), "the updates");
  return scatter(b, x, updates, combine, [&](const Dims& index) { return addressed_index(b, x, indices, 0, index); });
}

Value write_to_cache(Builder& b, Value cache, Value updates, Value starts, int64_t axis, bool is_circular) {
  axis = normalize_axis(axis, cache.rank());
  if (axis == 0) throw Error(ErrorCode::model, "expected an axis other than the batch axis, found 0");
  expect_rank(updates, cache.rank(), "the update");
  const Dim capacity = cache.dim(axis), length = updates.dim(axis);
  require_shape(b, updates, replaced(cache.shape(), axis, length), "the update");
  b.require(less_equal(length, capacity), "expected an update of at most {} positions, found {}", {capacity, length});
  if (starts) require_shape(b, starts, {cache.dim(0)}, "the write indices");
  if (starts && !is_circular) require_between(b, starts, 0, capacity - length, "the write indices");
  return scatter(b, cache, updates, Combine::replace, [&](const Dims& index) {
    const Expr start = starts ? cast(starts[{index[0]}], DType::i64) : Expr(0);
    const Expr position =
        is_circular ? rem(rem(start, capacity) + capacity + index[axis], capacity) : start + index[axis];
    return replaced(as_exprs(index), axis, position);
  });
}

}  // namespace pliant
