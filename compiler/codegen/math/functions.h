#pragma once

#include "compiler/codegen/value.h"

// Inlined functions of f32 and f64 scalars and vectors: within 4 ulp everywhere, with C's results for infinities, NaN
// and signed zeros. A lane's result depends on that lane alone, and on no instruction that differs between CPUs.
namespace pliant::codegen {

Value exp(Value x);
Value expm1(Value x);
Value sigmoid(Value x);
Value erf(Value x);
Value erfc(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);

Value log(Value x);
Value log1p(Value x);
Value pow(Value x, Value y);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);

// Exact.
Value fmod(Value x, Value y);

}  // namespace pliant::codegen
