#include "frontends/onnx/operators/quantized_inputs.h"

#include "compiler/operators/quantize.h"

namespace pliant::onnx_import {

void expect_bytes(Value codes, Value zero_point) {
  if (codes.dtype() != DType::u8 && codes.dtype() != DType::i8)
    throw Error(ErrorCode::model, "expected a quantized tensor of type u8 or i8, found {}", codes.type());
  if (zero_point && zero_point.dtype() != codes.dtype())
    throw Error(ErrorCode::model, "expected a zero point of type {}, found {}", codes.dtype(), zero_point.type());
}

Value optional_scalar(OnnxNode& node, size_t position) {
  return node.optional_input(position) ? scalar_input(node, position) : Value();
}

Value scalar_input(OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  node.b.require_equal(1, product(x.shape()),
                       fmt::format("expected input {} to hold {{}} number, found {{}}", position));
  return node.b.reshape(x, {});
}

Value real_values(OnnxNode& node, Value codes, size_t scale, size_t zero_point) {
  const Quantization how{.scale = scalar_input(node, scale), .zero_point = optional_scalar(node, zero_point)};
  expect_bytes(codes, how.zero_point);
  return dequantize(node.b, codes, how, DType::f32);
}

}  // namespace pliant::onnx_import
