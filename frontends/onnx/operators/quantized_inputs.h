#pragma once

#include "frontends/onnx/operator.h"

// The 8-bit operands of com.microsoft's operators. onnx has no schemas for those, so nothing else checks their types.
namespace pliant::onnx_import {

// Throws unless `codes` is u8 or i8, and `zero_point`, which may be null, is the same.
void expect_bytes(Value codes, Value zero_point);
// Input `position`, which must hold one number, as a scalar. Null if it is left out.
Value optional_scalar(OnnxNode& node, size_t position);
Value scalar_input(OnnxNode& node, size_t position);

// The f32 values of 8-bit `codes`, whose one scale and one zero point are the inputs at those positions.
Value real_values(OnnxNode& node, Value codes, size_t scale, size_t zero_point);

}  // namespace pliant::onnx_import
