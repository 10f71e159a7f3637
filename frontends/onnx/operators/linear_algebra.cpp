#include "compiler/operators/basic.h"
#include "compiler/operators/einsum.h"
#include "compiler/operators/matmul.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::linear_algebra_family {
namespace {

Outputs gemm(OnnxNode& node) {
  Builder& b = node.b;
  const Value left = gemm_operand(node, 0, "A"), right = gemm_operand(node, 1, "B");
  if (node.opset < 7 && !node.flag("broadcast")) require_shape(b, node.input(2), {left.dim(0), right.dim(1)}, "C");
  const double alpha = node.real("alpha", 1), beta = node.real("beta", 1);
  const Value addend = beta == 0 ? Value() : node.optional_input(2);
  if (alpha == 1 && (beta == 1 || !addend)) return matmul(b, left, right, addend);

  const Value result = matmul(b, left, right);
  const DType dtype = result.dtype(), real = is_float(dtype) ? dtype : DType::f64;
  const Value spread = addend ? broadcast_to(b, addend, result.shape()) : addend;
  return b.map(result.shape(), [&](const Dims& i) {
    const Expr scaled = cast(result[i], real) * alpha;
    return cast(spread ? scaled + cast(spread[i], real) * beta : scaled, dtype);
  });
}

Outputs determinant(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0);
  const Dim size = b.require_equal(x.dim(-2), x.dim(-1), "expected square matrices, found {} by {}");
  const Dims batch = part_of(x.shape(), 0, x.rank() - 2);
  const Values found =
      b.library("determinant", {cast(b, x, DType::f64)}, {product(batch), size}, {Type::tensor(DType::f64, batch)});
  return cast(b, found[0], x.dtype());
}

const OperatorFamily kFamily{
    {"Det", determinant, kInFloat32},
    {"Einsum", [](OnnxNode& n) -> Outputs { return einsum(n.b, n.get<std::string>("equation"), n.inputs); },
     kInFloat32},
    {"Gemm", gemm, kInFloat32},
    {"MatMul", [](OnnxNode& node) -> Outputs { return matmul(node.b, node.input(0), node.input(1)); }},
};

}  // namespace
}  // namespace pliant::onnx_import::linear_algebra_family
