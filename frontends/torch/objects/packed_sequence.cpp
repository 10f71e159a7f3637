#include "frontends/torch/objects/packed_sequence.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant::torch_import {
namespace {

int64_t rank_of_items(const Type& type) {
  if (!type.is_ranked())
    throw Error(ErrorCode::unsupported, "the tensors in a list inside a list of varying length must have one rank");
  return std::ssize(type.shape);
}

}  // namespace

std::array<Value, 2> pack_sequence(Builder& b, Value sequence, const Type& type) {
  const int64_t rank = rank_of_items(type);
  const Value no_elements = fill(b, {0}, constant_bits(type.dtype, 0));
  if (b.list_size(sequence) == 0) return {no_elements, fill(b, {0, 1 + rank}, Dim(0))};
  const Values packed = b.loop(b.list_size(sequence), {no_elements}, [&](const Dim& i, const Values& so_far) {
    const Value item = b.with_rank(b.list_get(sequence, i), rank);
    return Builder::Iteration{.carried = {b.concat({so_far[0], b.reshape(item, {product(item.shape())})}, 0)},
                              .scans = {b.vector(inserted(item.shape(), 0, so_far[0].dim(0)))}};
  });
  return {packed[0], packed[1]};
}

Value unpack_sequence(Builder& b, const std::array<Value, 2>& packed, const Type& type) {
  const Value elements = packed[0], table = packed[1];
  return b.loop(table.dim(0), {b.list(type.dtype, {})}, [&](const Dim& i, const Values& so_far) {
    const auto entry = [&](int64_t column) { return clamp(computed(b, table[{i, column}]), 0, kMaxElements); };
    Dims shape;
    for (int64_t axis = 0; axis < rank_of_items(type); ++axis) shape.push_back(entry(1 + axis));
    const Value item = b.reshape(narrow_axis(b, elements, 0, entry(0), product(shape)), shape);
    return Builder::Iteration{.carried = {b.list_insert(so_far[0], b.list_size(so_far[0]), item)}};
  })[0];
}

}  // namespace pliant::torch_import
