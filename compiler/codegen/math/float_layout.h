#pragma once

#include "compiler/codegen/value.h"

namespace pliant::codegen {

inline bool is_f64(Value x) { return x.type() == DType::f64; }

// The one of two constants that suits the type of `x`.
template <typename T>
T by_width(Value x, T for_f32, T for_f64) {
  return is_f64(x) ? for_f64 : for_f32;
}

inline int fraction_bits(Value x) { return by_width(x, 23, 52); }
inline int exponent_bias(Value x) { return by_width(x, 127, 1023); }

// Added to a far smaller float, this rounds it to an integer, which the low bits of the sum then hold.
inline double rounder(Value x) { return by_width(x, 0x1.8p23, 0x1.8p52); }

// Between a float and the signed integer that has its bits.
inline Value to_bits(Value x) { return bitcast(x, by_width(x, DType::i32, DType::i64)); }
inline Value from_bits(Value bits) { return bitcast(bits, bits.type() == DType::i64 ? DType::f64 : DType::f32); }

// Only as many low bits count as a sign and an exponent have.
inline Value power_of_two(Value biased_exponent) {
  return from_bits(biased_exponent << (biased_exponent.type() == DType::i64 ? 52 : 23));
}

}  // namespace pliant::codegen
