#pragma once

#include <initializer_list>
#include <iterator>

#include "compiler/codegen/value.h"

// Coefficients come from fit_polynomials.py, lowest power first.
namespace pliant::codegen {

// Added to an f32 under 2^22, this rounds it to an integer, which the low bits of the sum then hold.
inline constexpr double kRounder = 0x1.8p23;

// Horner's rule: the fewest instructions.
inline Value polynomial(Value x, std::initializer_list<double> coefficients) {
  auto term = std::rbegin(coefficients);
  Value sum = like(x, *term);
  while (++term != std::rend(coefficients)) sum = fma(sum, x, *term);
  return sum;
}

// x + x^3 * P(x^2). The sign of a zero may be lost.
inline Value odd_series(Value x, std::initializer_list<double> coefficients) {
  Value square = x * x;
  return fma(x * square, polynomial(square, coefficients), x);
}

}  // namespace pliant::codegen
