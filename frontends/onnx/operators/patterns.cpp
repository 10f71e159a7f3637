// Ranges, running totals, and tensors whose elements follow from their position.
#include "compiler/operators/patterns.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/cumulative.h"
#include "compiler/operators/operands.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::patterns_family {
namespace {

Outputs range_node(OnnxNode& node) {
  Builder& b = node.b;
  const DType dtype = node.input(0).dtype(), stash = node.dtype("stash_type").value_or(DType::f32);
  const auto operand = [&](size_t i) {
    const Expr x = b.reshape(node.input(i), {})[{}];
    return is_narrow(dtype) ? widened(cast(x, stash)) : x;
  };
  return cast(b, arithmetic_range(b, operand(0), operand(1), operand(2)), dtype);
}

Outputs eye_like(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank(x, 2, "the input");
  return eye(node.b, x.dim(0), x.dim(1), node.integer("k", 0), node.dtype("dtype").value_or(x.dtype()));
}

Outputs trilu(OnnxNode& node) {
  return triangle(node.b, node.input(0), node.flag("upper", true) ? Triangle::upper : Triangle::lower,
                  node.optional_input(1) ? node.b.element(node.input(1)) : 0);
}

Outputs one_hot_node(OnnxNode& node) {
  Builder& b = node.b;
  const Value values = node.input(2);
  require_shape(b, values, {2}, "the values");
  const Dim depth = b.element(cast(b, node.input(1), DType::i64));
  const Value indices = elementwise(b, {node.input(0)}, [&](const Exprs& e) {
    const Expr index = cast(e[0], DType::i64);
    return node.opset < 11 ? index : select(index < 0, index + depth, index);
  });
  return one_hot(b, indices, depth, node.integer("axis", -1), values[{0}], values[{1}]);
}

template <Operation operation>
Outputs accumulate(OnnxNode& node) {
  return cumulative(node.b, node.input(0), node.b.element(node.input(1)),
                    {operation, node.flag("exclusive"), node.flag("reverse")});
}

const OperatorFamily kFamily{
    {"Range", range_node},
    {"EyeLike", eye_like},
    {"Trilu", trilu},
    {"OneHot", one_hot_node},
    {"CumSum", accumulate<Operation::add>, kInFloat32},
    {"CumProd", accumulate<Operation::mul>, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::patterns_family
