#pragma once

#include "compiler/codegen/value.h"

namespace pliant::codegen {

// ln 2 less the f64 nearest to it.
inline constexpr double kLn2Low = 0x1.abc9e3b39803fp-56;

// A number with about twice the digits of an f64, as a sum. Where `high` is not finite, `low` is NaN.
struct Pair {
  Value high;
  Value low;  // Within a few of the last bits of `high`.

  Pair plus(Operand small) const { return {high, low + small}; }
  Value rounded() const { return select(low == low, high + low, high); }
};

// Exactly a + b, where `a` is 0 or its exponent is no lower than that of `b`.
inline Pair ordered_sum(Value a, Value b) {
  Value sum = a + b;
  return {sum, b - (sum - a)};
}

inline Pair exact_sum(Value a, Value b) {
  Value sum = a + b;
  Value from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

inline Pair exact_product(Value a, Operand b) {
  Value product = a * b;
  return {product, fma(a, b, -product)};
}

inline Pair operator*(const Pair& a, Value b) {
  Pair product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

inline Pair operator*(const Pair& a, const Pair& b) {
  Pair product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

// Its error before the last rounding is so small that a result which an f64 can hold comes out exactly.
Value exp(const Pair& x);

}  // namespace pliant::codegen
