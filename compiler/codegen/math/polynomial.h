#pragma once

#include <initializer_list>
#include <iterator>

#include "compiler/codegen/math/float_layout.h"

// Coefficients come from fit_polynomials.py and fit_f64_polynomials.py, lowest power first.
namespace pliant::codegen {

using Coefficients = std::initializer_list<double>;

// Horner's rule: the fewest instructions.
inline Value polynomial(Value x, Coefficients coefficients) {
  auto term = std::rbegin(coefficients);
  Value sum = like(x, *term);
  while (++term != std::rend(coefficients)) sum = fma(sum, x, *term);
  return sum;
}

// x + x^3 * P(x^2). The sign of a zero may be lost.
inline Value odd_series(Value x, Coefficients coefficients) {
  Value square = x * x;
  return fma(x * square, polynomial(square, coefficients), x);
}

inline Value odd_series(Value x, Coefficients for_f32, Coefficients for_f64) {
  return odd_series(x, by_width(x, for_f32, for_f64));
}

}  // namespace pliant::codegen
