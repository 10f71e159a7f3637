// The builder's matmuls.
#include <algorithm>

#include "compiler/builder/builder.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {

Value Builder::pack(Value matrices) {
  const int64_t batch_rank = matrices.rank() - 2;
  const auto packed_shape = [&](Dims shape) {
    shape.resize(batch_rank);
    shape.insert(shape.end(), {ceil_div(matrices.dim(-1), matrix::kPanelWidth), matrices.dim(-2), matrix::kPanelWidth});
    return shape;
  };
  // A matrix that a view repeats over a batch axis is packed once.
  Dims distinct = matrices.shape();
  for (int64_t axis = 0; axis < batch_rank && is_op(matrices, Op::view); ++axis) {
    const Atom* index = module_.dims.index(axis, distinct[axis]).as_atom();
    if (std::ranges::none_of(matrices.node()->body[0]->operands,
                             [&](const Expr& position) { return position->dim.mentions(index); }))
      distinct[axis] = 1;
  }
  const Value once = map(distinct, [&](const Dims& index) { return matrices[index]; });
  const Value packed = add({.op = Op::pack, .operands = {once}}, Type::tensor(DType::f32, packed_shape(distinct)));
  return map(packed_shape(matrices.shape()), [&](Dims index) {
    for (int64_t axis = 0; axis < batch_rank; ++axis) index[axis] = distinct[axis] == 1 ? 0 : index[axis];
    return packed[index];
  });
}

Value Builder::matmul(Value a, Value b, Value addend) {
  ensure(a.dtype() == DType::f32 && b.dtype() == DType::f32 && a.rank() >= 2 && a.rank() <= 4 && b.rank() == a.rank(),
         "matmul takes f32 matrices with up to two batch axes");
  return packed_matmul(a, pack(b), b.dim(-1), addend);
}

Value Builder::packed_matmul(Value a, Value packed, const Dim& columns, Value addend) {
  Dims shape = a.shape();
  shape.back() = columns;
  Node node{.op = Op::matmul, .operands = {a, packed}};
  if (addend) node.operands.push_back(addend);
  return add(std::move(node), Type::tensor(DType::f32, std::move(shape)));
}

Value Builder::convolve(Value patches, int64_t tap_axes, Value weights, Value bias) {
  Dims shape(patches.shape().begin(), patches.shape().end() - tap_axes);
  shape.back() = weights.dim(-1);
  Node node{.op = Op::convolve, .operands = {patches, pack(weights)}};
  if (bias) node.operands.push_back(bias);
  return add(std::move(node), Type::tensor(DType::f32, std::move(shape)));
}

}  // namespace pliant
