#pragma once

#include "compiler/ir/expr.h"

// Narrow types are storage only, so converting them is arithmetic on their bits. Only between f16 and f32,
// for which CPUs have instructions, is it an operation of its own.
namespace pliant {

// The operations of those names, between the u16 that holds an f16 and an f32.
Expr from_half(const Expr& bits);
Expr to_half(const Expr& x);

// f32 for a narrow float; i8 or u8 for a narrow integer.
DType wide_type(DType narrow);

// Exactly the number that is stored. Arithmetic uses `widened`.
Expr widen(const Expr& narrow);

// `x`, of any type that is not narrow, as the narrow `type`. Floats round to the nearest, ties to even. `saturate`
// says what becomes of a value that is too large for a float8 type, as in ONNX's Cast.
Expr narrow(const Expr& x, DType type, bool saturate = true);

// `x` as an f8e8m0, which holds only powers of two. Its sign is ignored, and `nearest` rounds ties up. `narrow` rounds
// up.
enum class PowerRounding : uint8_t { up, down, nearest };
Expr narrow_to_power(const Expr& x, PowerRounding rounding, bool saturate);

}  // namespace pliant
