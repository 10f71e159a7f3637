#pragma once

#include "compiler/builder/builder.h"
#include "compiler/operators/integer_matmul.h"

// Linear quantization: real = (quantized - zero_point) * scale. A zero point may be null, for 0.
namespace pliant {

// The scale and the zero point hold one value, or one for each position along `axis`. With a block size, they have
// the tensor's shape, but for one value to each block along `axis`.
struct Quantization {
  Value scale;
  Value zero_point;
  int64_t axis = 1;
  int64_t block_size = 0;
};

// A float that is already divided by the scale, as `type`. Integers round to even and always saturate.
Expr quantized(const Expr& scaled, const Expr& zero_point, DType type, bool saturate = true);

// The division is done in `precision`.
Value quantize(Builder& b, Value x, const Quantization& how, DType type, DType precision, bool saturate);
Value dequantize(Builder& b, Value x, const Quantization& how, DType type);
// The u8 quantization that just covers `x` and 0.
Quantization covering_quantization(Builder& b, Value x);

// The scale or the zero point of a matmul's left operand, shaped to broadcast: a vector has a value for each row.
Value per_row(Builder& b, Value parameter);

}  // namespace pliant
