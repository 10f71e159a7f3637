#pragma once

#include <optional>

#include "vm/core/tensor.h"

// The arithmetic of rounding weights. All of it takes f32 tensors whose elements are finite.
namespace pliant {

// A weight is its code, times the scale of its block if there are scales.
struct WeightCodes {
  Tensor codes;
  std::optional<Tensor> scales;
  int64_t block_size = 0;
};

// Matrices [batch..., k, n] as i8, i4, f16 or bf16. Integers have scales [batch..., blocks along k, n]. Throws a usage
// error for a weight that is past the range of `type`.
WeightCodes encode_matrices(const Tensor& matrices, DType type);

// A table [rows, width] as i8, f16 or bf16. Integers have scales [rows, 1]. Throws likewise.
WeightCodes encode_table(const Tensor& table, DType type);

}  // namespace pliant
