#pragma once

#include "compiler/ir/expr.h"

// Arithmetic on one element that takes more than one operation.
namespace pliant {

Expr sign(const Expr& x);                            // NaN stays NaN.
Expr floor_mod(const Expr& a, const Expr& b);        // Has b's sign, as Python's %. For integers, 0 if b is 0.
Expr power(const Expr& base, const Expr& exponent);  // Has the base's type; the exponent may have any.

Expr has_sign_bit(const Expr& x);
Expr with_sign_of(const Expr& x, const Expr& other);  // As C's copysign,
Expr angle_of(const Expr& y, const Expr& x);          // atan2
Expr hypotenuse(const Expr& a, const Expr& b);        // and hypot.

double largest_finite(DType dtype);  // Of f16, bf16, f32 or f64.

// `function` takes floats. An integer goes through it as an f64, and comes back rounded towards zero.
Expr through_float(const Expr& x, const std::function<Expr(const Expr&)>& function);

// `cast`, with a say in what becomes of a value that is too large for a float8 type.
Expr convert(const Expr& x, DType type, bool saturate);

}  // namespace pliant
