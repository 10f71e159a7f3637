#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// The exact i32 matmul of two 8-bit operands less their zero points. Those may be null, and broadcast to their operands
// but for the inner axis.
Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero);

// The f32 matmul of two matrices, in integers, if both are dequantized 8-bit tensors. Otherwise null.
Value matmul_of_dequantized(Builder& b, Value left, Value right);

}  // namespace pliant
