#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// An 8-bit operand of an integer matmul or convolution, moved to the type that the kernels take. Its zero point moves
// with it, so their difference stays.
struct ByteCodes {
  Value codes;
  Value zero;  // As an i32, in the shape that it came in. Null if it is known to be 0.
};

// `type` is u8 or i8, like that of `x`. `zero_point` has the type of `x`, or is null for 0.
ByteCodes byte_codes(Builder& b, Value x, Value zero_point, DType type);

// Up to this many products of codes less their zero points, an i32 holds any sum.
inline constexpr int64_t kLongestExactSum = 32768;

// The sum of the products of `count` pairs of codes less their zero points, from the sum of the codes' own products.
// Each of the other two sums is called only if it is needed. A zero is null for 0.
Expr centred_sum(const Expr& products, const Dim& count, const std::optional<Expr>& left_zero,
                 const std::function<Expr()>& left_sum, const std::optional<Expr>& right_zero,
                 const std::function<Expr()>& right_sum);

}  // namespace pliant
