// The operators on 8-bit tensors that ONNX Runtime's quantizer and optimizer write. Each is a standard operator
// between a dequantization and a quantization. An 8-bit input is usually followed by its scale and its zero point.
#include "compiler/operators/basic.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/quantize.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/quantized_inputs.h"

namespace pliant::onnx_import::qlinear_family {
namespace {

constexpr size_t kInputsPerTensor = 3;

Value real_input(OnnxNode& node, size_t position) {
  return real_values(node, node.input(position), position + 1, position + 2);
}

// `y` in the type of `model`, by the scale at `position` and the zero point after it.
Value requantized(OnnxNode& node, Value y, size_t position, Value model) {
  const Quantization how{.scale = scalar_input(node, position), .zero_point = optional_scalar(node, position + 1)};
  expect_bytes(model, how.zero_point);
  return quantize(node.b, y, how, model.dtype(), DType::f32, true);
}

Outputs on_real_values(OnnxNode& node, std::string_view op_type, size_t arity = 1) {
  Values operands;
  for (size_t i = 0; i < arity; ++i) operands.push_back(real_input(node, i * kInputsPerTensor));
  return requantized(node, translate_as(node, op_type, operands)[0], arity * kInputsPerTensor, node.input(0));
}

// Gives `translate` a first input whose channels are on axis 1.
Outputs with_channels(OnnxNode& node, bool are_last, const std::function<Outputs()>& translate) {
  if (!are_last) return translate();
  const Value x = move_axis(node.b, node.input(0), -1, 1);
  node.inputs[0] = x;
  return move_axis(node.b, translate()[0], 1, -1);
}

Outputs average(OnnxNode& node, std::string_view op_type) {
  return with_channels(node, node.flag("channels_last"), [&] { return on_real_values(node, op_type); });
}

Outputs qlinear_conv(OnnxNode& node) {
  expect_bytes(node.input(0), node.input(2));
  expect_bytes(node.input(3), node.input(5));
  expect_bytes(node.input(7), {});
  return with_channels(node, node.flag("channels_last"),
                       [&] { return translate_as(node, "QLinearConv", node.inputs); });
}

Outputs nhwc_max_pool(OnnxNode& node) {
  return with_channels(node, true, [&] { return translate_as(node, "MaxPool", node.inputs); });
}

Outputs qlinear_softmax(OnnxNode& node) {
  const Value x = real_input(node, 0);
  // The default axis is the last even for the old opsets, in which the softmax runs over all the axes from there on.
  const int64_t axis = normalize_axis(node.integer("axis", -1), x.rank());
  const AxisSet axes = node.get<int64_t>("opset") < 13 ? axes_from(x.rank(), axis) : one_axis(x.rank(), axis);
  return requantized(node, softmax(node.b, x, axes), kInputsPerTensor, node.input(0));
}

Outputs qlinear_where(OnnxNode& node) {
  const Values operands{node.input(0), real_input(node, 1), real_input(node, 4)};
  if (operands[0].dtype() != DType::boolean)
    throw Error(ErrorCode::model, "expected a condition of type bool, found {}", operands[0].type());
  return requantized(node, translate_as(node, "Where", operands)[0], 7, node.input(1));
}

Outputs qlinear_concat(OnnxNode& node) {
  constexpr size_t kFirstPart = 2;
  if (node.inputs.size() <= kFirstPart || (node.inputs.size() - kFirstPart) % kInputsPerTensor != 0)
    throw Error(ErrorCode::model, "expected 2 inputs and then 3 for each part, found {} in all", node.inputs.size());
  Values parts;
  for (size_t position = kFirstPart; position < node.inputs.size(); position += kInputsPerTensor)
    parts.push_back(requantized(node, real_input(node, position), 0, node.input(position)));
  return translate_as(node, "Concat", parts);
}

Outputs matmul_integer_to_float(OnnxNode& node) {
  Builder& b = node.b;
  const Value sums = translate_as(node, "MatMulInteger",
                                  {node.input(0), node.input(1), optional_scalar(node, 4), node.optional_input(5)})[0];
  // The optimizer takes the two scales from a Mul, in either order, so both broadcast to the result.
  const auto scale = [&](size_t position) {
    const Value given = cast(b, node.input(position), DType::f32);
    return product(given.shape()) == 1 ? b.reshape(given, {}) : given;
  };
  const Value factor = elementwise(b, {scale(2), scale(3)}, [](const Exprs& e) { return e[0] * e[1]; });
  if (!is_float(node.input(2).dtype()))
    throw Error(ErrorCode::model, "expected a scale of a float type, found {}", node.input(2).type());
  return b.stored_as(scale_and_shift(b, cast(b, sums, DType::f32), factor, node.optional_input(6)),
                     node.input(2).dtype());
}

Outputs quantized_gemm(OnnxNode& node) {
  Builder& b = node.b;
  const Value left = gemm_operand(node, 0, "A"), right = gemm_operand(node, 3, "B");
  Value sums = integer_matmul(b, left, optional_scalar(node, 2), right, node.optional_input(5));
  if (const Value bias = node.optional_input(6)) {
    if (bias.dtype() != DType::i32) throw Error(ErrorCode::model, "expected C to have type i32, found {}", bias.type());
    sums = over_first(b, {sums, broadcast_to(b, bias, sums.shape())}, [](const Exprs& e) { return e[0] + e[1]; });
  }

  const double alpha = node.real("alpha", 1);
  const Value y_scale = optional_scalar(node, 7), y_zero = optional_scalar(node, 8);
  const Value factor = elementwise(b, {scalar_input(node, 1), node.input(4), y_scale ? y_scale : b.scalar(1.0)},
                                   [&](const Exprs& e) { return alpha * e[0] * e[1] / e[2]; });
  const Value y = scale_and_shift(b, cast(b, sums, DType::f32), factor, {});
  if (!y_scale && !y_zero) return y;
  if (!y_scale || !y_zero)
    throw Error(ErrorCode::model, "expected both y_scale and y_zero_point or neither, found one");
  expect_bytes(y_zero, {});
  return over_first(b, {y, y_zero}, [&](const Exprs& e) { return quantized(e[0], e[1], y_zero.dtype()); });
}

const OperatorFamily kFamily{
    {"com.microsoft/QuantizeLinear", [](OnnxNode& n) { return translate_as(n, "QuantizeLinear", n.inputs); }, kPlain,
     3},
    {"com.microsoft/DequantizeLinear", [](OnnxNode& n) { return translate_as(n, "DequantizeLinear", n.inputs); },
     kPlain, 3},
    {"com.microsoft/QLinearAdd", [](OnnxNode& n) { return on_real_values(n, "Add", 2); }, kPlain, 8},
    {"com.microsoft/QLinearMul", [](OnnxNode& n) { return on_real_values(n, "Mul", 2); }, kPlain, 8},
    {"com.microsoft/QLinearSigmoid", [](OnnxNode& n) { return on_real_values(n, "Sigmoid"); }, kPlain, 5},
    {"com.microsoft/QLinearLeakyRelu", [](OnnxNode& n) { return on_real_values(n, "LeakyRelu"); }, kPlain, 5},
    {"com.microsoft/QLinearReduceMean", [](OnnxNode& n) { return on_real_values(n, "ReduceMean"); }, kPlain, 5},
    {"com.microsoft/QLinearAveragePool", [](OnnxNode& n) { return average(n, "AveragePool"); }, kPlain, 5},
    {"com.microsoft/QLinearGlobalAveragePool", [](OnnxNode& n) { return average(n, "GlobalAveragePool"); }, kPlain, 5},
    {"com.microsoft/QLinearSoftmax", qlinear_softmax, kPlain, 5},
    {"com.microsoft/QLinearWhere", qlinear_where, kPlain, 9},
    {"com.microsoft/QLinearConcat", qlinear_concat},
    {"com.microsoft/QLinearConv", qlinear_conv, kPlain, 9},
    {"com.microsoft/NhwcMaxPool", nhwc_max_pool, kInFloat32, 1},
    {"com.microsoft/MatMulIntegerToFloat", matmul_integer_to_float, kPlain, 7},
    {"com.microsoft/QGemm", quantized_gemm, kPlain, 9},
};

}  // namespace
}  // namespace pliant::onnx_import::qlinear_family
