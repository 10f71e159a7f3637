#include "compiler/operators/search.h"

#include <algorithm>
#include <numeric>

#include "compiler/lowering/evaluate.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"

namespace pliant {
namespace {

// An i64 that is equal where the elements are and, but for strings, in their order.
Expr key_of(const Expr& element) {
  const Expr x = widened(element);
  if (x.type() == DType::string) return bitcast(x, DType::i64);
  if (x.type() == DType::u64) return bitcast(x, DType::i64) ^ lowest(DType::i64);
  if (!is_float(x.type())) return cast(x, DType::i64);
  const Expr magnitude = cast(bitcast(abs(x), x.type() == DType::f32 ? DType::i32 : DType::i64), DType::i64);
  return select(is_nan(x), highest(DType::i64), select(x < 0, -magnitude, magnitude));
}

Value keys_of(Builder& b, Value x) {
  return b.map(x.shape(), [&](const Dims& i) { return key_of(x[i]); });
}

Value ordered_keys_of(Builder& b, Value x) {
  if (x.dtype() != DType::string) return keys_of(b, x);
  return b.library("rank_strings", {x}, {product(x.shape())}, {Type::tensor(DType::i64, x.shape())})[0];
}

// `x` in a type that the library's kernels read, which is nearly always its own, so that it needs no copy.
Value searchable(Builder& b, Value x) {
  if (x.unrounded()) return x.unrounded();
  if (x.dtype() == DType::string) return keys_of(b, x);
  if (!is_narrow(x.dtype()) || is_half(x.dtype())) return x;
  return b.map(x.shape(), [&](const Dims& i) { return widened(x[i]); });
}

}  // namespace

Value nonzero(Builder& b, Value x) {
  x = searchable(b, x);
  const Value flat = b.reshape(x, {product(x.shape())});
  const Value total = b.map({}, [&](const Dims&) {
    return b.sum(flat.shape(), [&](const Dims& i) { return cast(cast(flat[i], DType::boolean), DType::i64); });
  });
  const Dim count = clamp(b.element(total), 0, kMaxElements);
  if (x.rank() == 0) return fill(b, {0, count}, Dim(0));
  return b.library("find_nonzero", {flat, b.vector(x.shape())}, {static_cast<int64_t>(x.dtype()), x.rank(), count},
                   {Type::tensor(DType::i64, {x.rank(), count})})[0];
}

Ranked top_k(Builder& b, Value x, const Dim& k, int64_t axis, bool is_descending) {
  b.require(both(less_equal(0, k), less_equal(k, x.dim(axis))), "expected k from 0 to {}, found {}", {x.dim(axis), k});
  axis = normalize_axis(axis, x.rank());
  const Value keys = x.dtype() == DType::string ? ordered_keys_of(b, x) : searchable(b, x);
  const Dim count = clamp(k, 0, kMaxElements);
  const Dims sizes{static_cast<int64_t>(keys.dtype()),
                   product(part_of(x.shape(), 0, axis)),
                   x.dim(axis),
                   product(part_of(x.shape(), axis + 1, x.rank())),
                   count,
                   is_descending};
  const Value indices =
      b.library("top_k", {keys}, sizes, {Type::tensor(DType::i64, replaced(x.shape(), axis, count))})[0];
  return {gather_elements(b, x, indices, axis), indices};
}

Distinct distinct(Builder& b, Value x, int64_t axis, bool is_sorted) {
  const Value keys = ordered_keys_of(b, move_axis(b, x, axis, 0));
  const Type list = Type::tensor(DType::i64, {x.dim(axis)});
  const Values found = b.library("unique", {keys}, {x.dim(axis), product(removed(keys.shape(), 0)), is_sorted},
                                 {Type::tensor(DType::i64, {}), list, list, list});
  const Dim count = clamp(b.element(found[0]), 0, kMaxElements);
  const Value firsts = narrow_axis(b, found[1], 0, 0, count);
  return {gather(b, x, firsts, axis), firsts, found[2], narrow_axis(b, found[3], 0, 0, count)};
}

Value find_rows(Builder& b, Value table, Value wanted) {
  if (table.dtype() != wanted.dtype())
    throw Error(ErrorCode::model, "expected {} elements to look up, found {}", table.dtype(), wanted.type());
  const Tensor keys = known_tensor(b.module(), keys_of(b, table));
  const int64_t size = keys.shape()[0], width = keys.shape()[1];
  const auto row = [&](int64_t i) { return keys.elements<int64_t>().subspan(i * width, width); };
  std::vector<int64_t> order(size), sorted;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, row);
  for (const int64_t i : order) std::ranges::copy(row(i), std::back_inserter(sorted));
  order.push_back(size);

  const Dims shape = removed(wanted.shape(), wanted.rank() - 1);
  const Value places =
      b.library("find_rows", {b.constant(Tensor::of(DType::i64, {size, width}, sorted)), keys_of(b, wanted)},
                {size, product(shape), width}, {Type::tensor(DType::i64, shape)})[0];
  return gather(b, b.constant(Tensor::of(DType::i64, {size + 1}, order)), places, 0);
}

}  // namespace pliant
