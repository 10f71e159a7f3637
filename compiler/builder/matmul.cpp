// The builder's matmuls.
#include <algorithm>
#include <utility>

#include "compiler/builder/builder.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

using matrix::kBytesInWord;

DType sum_type(Value rows) { return rows.dtype() == DType::f32 ? DType::f32 : DType::i32; }

Value as_words(Builder& b, Value matrices) {
  return matrices.dtype() == DType::i8 ? b.words_of(matrices, matrices.rank() - 2) : matrices;
}

Value in_whole_words(Builder& b, Value rows) {
  if (rows.dtype() != DType::u8 || mod(rows.dim(-1), kBytesInWord) == 0) return rows;
  Dims shape = rows.shape();
  shape.back() = ceil_div(shape.back(), kBytesInWord) * kBytesInWord;
  return b.map(shape,
               [&](const Dims& i) { return load_if(Expr(i.back()) < rows.dim(-1), rows, {i.begin(), i.end()}); });
}

}  // namespace

bool has_matrix_kernel(DType rows, DType weights) {
  return (rows == DType::f32 && weights == DType::f32) || (rows == DType::u8 && weights == DType::i8) ||
         (rows == DType::u32 && weights == DType::i32);
}

Value Builder::words_of(Value bytes, int64_t axis) {
  const DType type = bytes.dtype() == DType::u8 ? DType::u32 : DType::i32;
  Dims shape = bytes.shape();
  shape[axis] = ceil_div(shape[axis], kBytesInWord);
  return map(shape, [&](const Dims& index) {
    Expr word = pliant::constant(type, 0);
    for (int64_t byte = 0; byte < kBytesInWord; ++byte) {
      Exprs place(index.begin(), index.end());
      place[axis] = index[axis] * kBytesInWord + byte;
      const Expr code = load_if(place[axis] < bytes.dim(axis), bytes, place);
      word = word | (cast(bitcast(code, DType::u8), type) << (8 * byte));
    }
    return word;
  });
}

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
  const Value packed = add({.op = Op::pack, .operands = {once}}, Type::tensor(once.dtype(), packed_shape(distinct)));
  return map(packed_shape(matrices.shape()), [&](Dims index) {
    for (int64_t axis = 0; axis < batch_rank; ++axis) index[axis] = distinct[axis] == 1 ? 0 : index[axis];
    return packed[index];
  });
}

Value Builder::matmul(Value a, Value b, Value addend, Rows rows) {
  ensure(has_matrix_kernel(a.dtype(), b.dtype()) && a.rank() >= 2 && a.rank() <= 4 && b.rank() == a.rank(),
         "matmul takes matrices of types that have a kernel, with up to two batch axes");
  const Value left = in_whole_words(*this, a);
  return packed_matmul(left, pack(as_words(*this, b)), b.dim(-1), addend,
                       a.dtype() == DType::f32 && rows == Rows::may_be_bytes ? Dims{1} : Dims());
}

Value Builder::packed_matmul(Value a, Value packed, const Dim& columns, Value addend, Dims format) {
  Dims shape = a.shape();
  shape.back() = columns;
  Node node{.op = Op::matmul, .operands = {a, packed}, .dims = std::move(format)};
  if (addend) node.operands.push_back(addend);
  return add(std::move(node), Type::tensor(sum_type(a), std::move(shape)));
}

Value Builder::convolve(Value x, const std::vector<Sliding>& window, const Dims& positions, Value weights, Value bias) {
  Dims shape{x.dim(0)};
  shape.insert(shape.end(), positions.begin(), positions.end());
  shape.insert(shape.end(), {x.dim(1), weights.dim(-1)});
  Node node{.op = Op::convolve, .operands = {x, weights.rank() == 2 ? weights : pack(as_words(*this, weights))}};
  if (bias) node.operands.push_back(bias);
  for (const Sliding& axis : window)
    node.dims.insert(node.dims.end(), {axis.taps, axis.stride, axis.dilation, axis.before});
  return add(std::move(node), Type::tensor(sum_type(x), std::move(shape)));
}

Value Builder::attention(const Attention& parts, const std::function<Expr(const Dims&, const Expr&)>& scoring) {
  Node& node = append({.op = Op::attention,
                       .operands = {parts.queries, parts.keys, parts.values},
                       .dims = {parts.query_axis, static_cast<int64_t>(parts.empty_rows), parts.sinks ? 1 : 0}});
  if (parts.sinks) node.operands.push_back(parts.sinks);
  Dims shape = parts.values.shape();
  shape.erase(shape.end() - 2);
  shape.insert(shape.begin() + parts.query_axis, parts.queries.dim(-2));
  const Value result = module_.add_result(node, Type::tensor(DType::f32, std::move(shape)));
  const int64_t outer_index = std::exchange(next_index_, 0);
  node.body = {scoring(new_indices(score_shape(node)), product_in(node))};
  next_index_ = outer_index;
  refresh_operands(node);
  return result;
}

}  // namespace pliant
