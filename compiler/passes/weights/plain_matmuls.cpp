#include "compiler/passes/weights/plain_matmuls.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

constexpr int64_t kMostMatricesSplit = 256;

// What `x` repeats over batch axes, as the builder's broadcasts do, or else `x`.
Value unrepeated(Module& module, Value x) {
  if (!is_op(x, Op::view)) return x;
  const Value source = x.node()->operands[0];
  const Dims index = *plain_index_of(x.node()->body[0]);
  if (x.rank() != source.rank()) return x;
  for (int64_t axis = 0; axis < source.rank(); ++axis) {
    const Dim& size = x.dim(axis);
    const bool is_repeated = source.dim(axis) == 1 && axis < source.rank() - 2;
    if (!is_repeated && (source.dim(axis) != size || index[axis] != module.dims.index(axis, size))) return x;
  }
  return source;
}

// Whether `x` is a view in which only sizes may vary, as in a broadcast.
bool is_fixed_view(Value x) {
  const auto is_fixed = [](const Expr& position) {
    return std::ranges::all_of(position->dim.leaves(), [](const Atom* leaf) { return leaf->kind == AtomKind::index; });
  };
  return is_op(x, Op::view) && std::ranges::all_of(x.node()->body[0]->operands, is_fixed);
}

Value addend_of(const Node& matmul) { return matmul.operands.size() > 2 ? matmul.operands[2] : Value(); }

Value times_each_matrix(Builder& b, Value left, Value matrices, Value addend) {
  if (matrices.rank() == 2) return matmul(b, left, matrices, addend);
  if (matrices.dim(0) == 1) return times_each_matrix(b, left, pick(b, matrices, 0, 0), addend);
  const int64_t axis = left.rank() - matrices.rank();
  Values parts;
  for (int64_t i = 0; i < matrices.dim(0).constant_term(); ++i) {
    const auto part = [&](Value x) { return x ? narrow_axis(b, x, axis, i, 1) : x; };
    parts.push_back(times_each_matrix(b, part(left), pick(b, matrices, 0, i), part(addend)));
  }
  return b.concat(parts, axis);
}

// W x becomes the transpose of x' W'.
void move_weights_right(Module& module, const WantsMatrices& is_wanted) {
  const ConstantValues constants(module);
  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    if (node.op != Op::matmul || !is_op(node.operands[1], Op::pack) || constants.contains(node.operands[1])) return;
    const Value left = node.operands[0], right = node.operands[1].node()->operands[0];
    const Value weights = constants.contains(left) || !is_fixed_view(left) ? left : left.node()->operands[0];
    if (!constants.contains(weights) || weights.rank() < 2 || !fixed_shape(Dims{left.dim(-2), left.dim(-1)}) ||
        right.dim(-1) != node.result().dim(-1) || !is_wanted(constants, weights))
      return;
    const auto flipped = [&](Value x) { return x ? move_axis(b, x, -1, -2) : x; };
    replacements.add(node.result(), flipped(b.matmul(flipped(right), flipped(left), flipped(addend_of(node)))));
  });
}

void split_batches(Module& module, const WantsMatrices& is_wanted) {
  const ConstantValues constants(module);
  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    if (node.op != Op::matmul || node.result().rank() == 2) return;
    const Value packed = unrepeated(module, node.operands[1]);
    if (!is_op(packed, Op::pack) || !constants.contains(packed)) return;
    const Value matrices = packed.node()->operands[0];
    const int64_t count = product(part_of(matrices.shape(), 0, matrices.rank() - 2)).constant_term();
    if (count == 0 || count > kMostMatricesSplit || matrices.dim(-1) != node.result().dim(-1) ||
        !is_wanted(constants, matrices))
      return;
    replacements.add(node.result(), times_each_matrix(b, node.operands[0], matrices, addend_of(node)));
  });
}

}  // namespace

void make_matmuls_plain(Module& module, const WantsMatrices& is_wanted) {
  for (const auto step : {move_weights_right, split_batches}) {
    step(module, is_wanted);
    remove_dead_code(module);
  }
}

}  // namespace pliant
