#pragma once

#include <bit>
#include <cmath>

#include "compiler/ir/expr.h"

namespace pliant {

// A division by an f32 constant as a multiplication, which may differ from it in the last place. That is only for the
// operand of a function that is less exact anyway.
inline std::optional<Expr> times_reciprocal(const Expr& quotient) {
  if (quotient->operation != Operation::div || quotient.type() != DType::f32) return std::nullopt;
  const Expr& divisor = quotient->operands[1];
  if (divisor->operation != Operation::constant) return std::nullopt;
  const float reciprocal = 1 / std::bit_cast<float>(static_cast<uint32_t>(divisor->bits));
  return std::isnormal(reciprocal) ? std::optional(quotient->operands[0] * reciprocal) : std::nullopt;
}

}  // namespace pliant
