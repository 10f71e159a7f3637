#include "compiler/operators/quantize.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/normalization.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::quantize_family {
namespace {

Quantization quantization_of(OnnxNode& node) {
  // A vector has only the one axis to be quantized along, though the default is 1.
  return {.scale = node.input(1),
          .zero_point = node.optional_input(2),
          .axis = node.integer("axis", node.input(0).rank() == 1 ? 0 : 1),
          .block_size = node.integer("block_size", 0)};
}

// A scale that is an integer or a bare power of two has no arithmetic of its own.
DType arithmetic_type(Value scale) {
  return is_float(scale.dtype()) && scale.dtype() != DType::f8e8m0 ? scale.dtype() : DType::f32;
}

Outputs quantize_linear(OnnxNode& node) {
  const Quantization how = quantization_of(node);
  const DType type = node.dtype("output_dtype").value_or(how.zero_point ? how.zero_point.dtype() : DType::u8);
  if (how.zero_point && how.zero_point.dtype() != type)
    throw Error(ErrorCode::model, "expected a zero point of type {}, found {}", type, how.zero_point.type());
  return quantize(node.b, node.input(0), how, type, node.dtype("precision").value_or(arithmetic_type(how.scale)),
                  node.flag("saturate", true));
}

Outputs dequantize_linear(OnnxNode& node) {
  const Quantization how = quantization_of(node);
  return dequantize(node.b, node.input(0), how, node.dtype("output_dtype").value_or(arithmetic_type(how.scale)));
}

Outputs dynamic_quantize_linear(OnnxNode& node) {
  const Quantization how = covering_quantization(node.b, node.input(0));
  return {quantize(node.b, node.input(0), how, DType::u8, DType::f32, true), how.scale, how.zero_point};
}

Outputs matmul_integer(OnnxNode& node) {
  return integer_matmul(node.b, node.input(0), per_row(node.b, node.optional_input(2)), node.input(1),
                        node.optional_input(3));
}

// The f32 matmul of two quantized operands less their zero points, before any scale.
Value unscaled_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero) {
  left_zero = per_row(b, left_zero);
  if (is_integer(left.dtype()) && is_integer(right.dtype()))
    return cast(b, integer_matmul(b, left, left_zero, right, right_zero), DType::f32);
  const auto centred = [&](Value x, Value zero_point) {
    return over_first(b, {x, zero_point ? broadcast_to(b, zero_point, x.shape()) : b.scalar(0)},
                      [](const Exprs& e) { return cast(e[0], DType::f32) - cast(e[1], DType::f32); });
  };
  return matmul(b, centred(left, left_zero), centred(right, right_zero));
}

// A single scale may come as a vector, also for a matmul that has no axis.
Value single_or_many(Builder& b, Value scale) { return product(scale.shape()) == 1 ? b.reshape(scale, {}) : scale; }

Value matmul_scale(Builder& b, Value left_scale, Value right_scale) {
  return elementwise(b, {per_row(b, left_scale), single_or_many(b, right_scale)},
                     [](const Exprs& e) { return e[0] * e[1]; });
}

Outputs quantized_matmul(OnnxNode& node) {
  Builder& b = node.b;
  const Value unscaled = unscaled_matmul(b, node.input(0), node.input(2), node.input(3), node.input(5));
  const Value factor = elementwise(b, {matmul_scale(b, node.input(1), node.input(4)), per_row(b, node.input(6))},
                                   [](const Exprs& e) { return e[0] / e[1]; });
  const Value zero_point = broadcast_to(b, per_row(b, node.input(7)), unscaled.shape());
  return over_first(b, {scale_and_shift(b, unscaled, factor, {}), zero_point},
                    [&](const Exprs& e) { return quantized(e[0], e[1], zero_point.dtype()); });
}

Outputs dynamic_quantize_matmul(OnnxNode& node) {
  Builder& b = node.b;
  const Quantization how = covering_quantization(b, node.input(0));
  const Value left = quantize(b, node.input(0), how, DType::u8, DType::f32, true);
  return scale_and_shift(b, unscaled_matmul(b, left, how.zero_point, node.input(1), node.optional_input(3)),
                         matmul_scale(b, how.scale, node.input(2)), node.optional_input(4));
}

const OperatorFamily kFamily{
    {"QuantizeLinear", quantize_linear},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearMatMul", quantized_matmul},
    {"com.microsoft/DynamicQuantizeMatMul", dynamic_quantize_matmul},
};

}  // namespace
}  // namespace pliant::onnx_import::quantize_family
