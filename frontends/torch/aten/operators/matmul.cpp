#include <algorithm>

#include "compiler/operators/einsum.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::matmul_family {
namespace {

Result linear(Call& c) {
  const Value weight = c.tensor("weight");
  return matmul(c.b, c.tensor("input"), weight.rank() == 1 ? weight : transpose(c.b, weight, {1, 0}), c.tensor("bias"));
}

Result bilinear(Call& c) {
  const Value y = einsum(c.b, "...i,oij,...j->...o", {c.tensor("input1"), c.tensor("weight"), c.tensor("input2")});
  return c.has("bias") ? elementwise(c.b, {y, c.tensor("bias")}, [](const Exprs& e) { return e[0] + e[1]; }) : y;
}

// With a beta of 0, `self` is not read, even if it is NaN.
Result add_matmul(Call& c) {
  const Value left = c.tensor("left"), right = c.tensor("right");
  const auto is = [&](std::string_view name, double value) {
    return identical(c[name], Integer{static_cast<int64_t>(value)}) || identical(c[name], Real::of(value));
  };
  if (is("alpha", 1) && is("beta", 1)) return matmul(c.b, left, right, c.tensor());
  const Value result = matmul(c.b, left, right);
  const Expr alpha = c.scalar("alpha", result.dtype()), beta = c.scalar("beta", result.dtype());
  return over_first(c.b, {result, broadcast_to(c.b, c.tensor(), result.shape())},
                    [&](const Exprs& e) { return alpha * e[0] + select(equal(beta, 0), 0, beta * e[1]); });
}

Result inner(Call& c) {
  if (c.shape().empty() || c.shape("other").empty()) return call_operator(c.context, "mul", {c.values()});
  return call_operator(c.context, "tensordot", {{c["self"], c["other"], Integer{-1}, Integer{-1}}});
}

Result outer(Call& c) {
  return call_operator(c.context, "mul", {{c.result(unsqueeze(c.b, c.tensor(), 1)), c["vec2"]}});
}

// With one operand and nothing to sum, PyTorch gives a view of it.
Result sum_by_equation(Call& c) {
  const Value result = einsum(c.b, c.text("equation"), c.tensors("tensors"));
  const Objects operands = c.items("tensors");
  if (operands.size() != 1) return result;
  return c.context.perhaps_copy(operands[0].as<TensorRef>("a tensor"), result);
}

Value matrix_of(Builder& b, Value x, const std::vector<int64_t>& summed, Dims& kept_sizes) {
  std::vector<int64_t> order;
  Dim kept = 1, depth = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool is_summed = std::ranges::count(summed, axis) > 0;
    (is_summed ? depth : kept) = (is_summed ? depth : kept) * x.dim(axis);
    if (is_summed) continue;
    order.push_back(axis);
    kept_sizes.push_back(x.dim(axis));
  }
  order.insert(order.end(), summed.begin(), summed.end());
  return b.reshape(transpose(b, x, order), {kept, depth});
}

Result tensordot(Call& c) {
  const Value x = c.tensor(), other = c.tensor("other");
  const std::vector<int64_t> first = c.axes(x.rank(), "dims_self"), second = c.axes(other.rank(), "dims_other");
  expect_count(c.integers("dims_other"), std::ssize(first), "the second list of axes");
  for (size_t i = 0; i < first.size(); ++i)
    c.b.require_equal(x.dim(first[i]), other.dim(second[i]), "cannot sum over axes of the sizes {} and {}");
  Dims shape;
  const Value left = matrix_of(c.b, x, first, shape), right = matrix_of(c.b, other, second, shape);
  return c.b.reshape(matmul(c.b, left, transpose(c.b, right, {1, 0})), shape);
}

Result cross(Call& c) {
  const Dims shape = broadcast_shapes(c.b, c.shape(), c.shape("other"));
  const auto first_triple = [&] {
    return std::ranges::find_if(shape, [&](const Dim& size) { return c.context.decide(equal(size, 3)); }) -
           shape.begin();
  };
  const int64_t axis = normalize_axis(c.has("dim") ? c.known("dim") : first_triple(), std::ssize(shape));
  c.b.require_equal(3, shape[axis], "expected vectors of {} elements, found {}");
  const Value x = broadcast_to(c.b, c.tensor(), shape), y = broadcast_to(c.b, c.tensor("other"), shape);
  return c.b.map(shape, [&](const Dims& i) {
    const Dims next = replaced(i, axis, mod(i[axis] + 1, 3)), last = replaced(i, axis, mod(i[axis] + 2, 3));
    return x[next] * y[last] - x[last] * y[next];
  });
}

// Each matrix of `mat2` takes the rows of `self` up to its offset. Rows past the last offset, which PyTorch leaves
// unwritten, are zeros. The groups are unrolled so that constant matrices are packed once.
Result grouped_matmul(Call& c) {
  const Value x = c.tensor(), weights = c.tensor("mat2");
  if (c.has("bias") || weights.rank() != 3 || x.rank() != (c.has("offs") ? 2 : 3))
    throw Error(ErrorCode::unsupported,
                "expected rows with offsets or a batch without, a batch of matrices and no bias, found {} and {}",
                x.type(), weights.type());
  if (!c.has("offs")) return matmul(c.b, x, weights);
  const Value offsets = c.tensor("offs");
  require_shape(c.b, offsets, {weights.dim(0)}, "the offsets");
  const int64_t groups = Call::known(weights.dim(0), "mat2.size(0)");
  Values parts;
  Dim start = 0;
  for (int64_t group = 0; group < groups; ++group) {
    const Dim end = c.b.element(pick(c.b, offsets, 0, group));
    c.b.require(less_equal(start, end), "expected rising offsets, found {} after {}", {end, start});
    c.b.require(less_equal(end, x.dim(0)), "expected offsets of at most {}, found {}", {x.dim(0), end});
    parts.push_back(matmul(c.b, narrow_axis(c.b, x, 0, start, end - start), pick(c.b, weights, 0, group)));
    start = end;
  }
  parts.push_back(fill(c.b, {x.dim(0) - start, weights.dim(2)}, constant(x.dtype(), 0)));
  return c.b.concat(parts, 0);
}

const OperatorFamily kFamily{
    {"matmul|linalg_matmul|mm|bmm|mv|dot|vdot(Tensor self, Tensor other|mat2|vec|tensor)",
     [](Call& c) -> Result { return matmul(c.b, c.tensor(), c.tensor("other")); }},
    {"linear(Tensor input, Tensor weight, Tensor? bias=None)", linear},
    {"bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None)", bilinear, kInFloat32},
    {"addmm|addmv|baddbmm(Tensor self, Tensor left|mat1|mat|batch1, Tensor right|mat2|vec|batch2, *, Scalar "
     "beta=1, Scalar alpha=1)",
     add_matmul, kInFloat32},
    {"_grouped_mm(Tensor self|input, Tensor mat2, Tensor? offs=None, Tensor? bias=None, int? out_dtype=None)",
     grouped_matmul},
    {"inner(Tensor self, Tensor other)", inner},
    {"outer|ger(Tensor self, Tensor vec2)", outer},
    {"einsum(str equation, Tensor[] tensors, *, int[]? path=None)", sum_by_equation},
    {"tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)", tensordot},
    {"cross(Tensor self, Tensor other, int? dim=None)", cross, kInFloat32},
    {"linalg_cross(Tensor self, Tensor other, *, int dim=-1)", cross, kInFloat32},
    {"trace(Tensor self)",
     [](Call& c) -> Result {
       return call_operator(c.context, "sum", {{call_operator(c.context, "diagonal", {c.values()})}});
     }},
};

}  // namespace
}  // namespace pliant::torch_import::matmul_family
