#pragma once

#include "compiler/builder/builder.h"

// The IR has no complex type. A tensor of *pairs* has a last axis of size 2, for the real and the imaginary part.
namespace pliant {

// A complex tensor as two real ones of one shape. If `im` is null, it is real.
struct Planes {
  Value re, im;
};

inline Planes each_plane(const Planes& x, const std::function<Value(Value)>& change) {
  return {change(x.re), x.im ? change(x.im) : Value()};
}

Value pairs_of(Builder& b, const Planes& x);
// Looks through `pairs_of`, so that a chain of operators fuses, and never stores the pairs between them.
Planes planes_of(Builder& b, Value pairs);

// One element.
struct ComplexExpr {
  Expr re, im;
};

ComplexExpr operator*(const ComplexExpr& a, const ComplexExpr& b);
ComplexExpr operator/(const ComplexExpr& a, const ComplexExpr& b);
inline ComplexExpr complex_constant(DType type, double re) { return {constant(type, re), constant(type, 0)}; }

// The principal values, with the cut along the negative reals.
ComplexExpr complex_exp(const ComplexExpr& z);
ComplexExpr complex_log(const ComplexExpr& z);
ComplexExpr complex_sqrt(const ComplexExpr& z);
ComplexExpr complex_power(const ComplexExpr& z, const ComplexExpr& exponent);
ComplexExpr complex_sinh(const ComplexExpr& z);
ComplexExpr complex_cosh(const ComplexExpr& z);
ComplexExpr complex_tanh(const ComplexExpr& z);

}  // namespace pliant
