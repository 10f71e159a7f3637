#pragma once

#include "compiler/builder/builder.h"

// Finds what an f32 tensor is computed from, whichever operators spelled it and whatever views lie between. The
// expressions are of the tensor's own indices, as the body of a map of its shape would be.
namespace pliant {

// The element is (code - zero) * scale.
struct Dequantized {
  Expr code;   // A load of an integer of up to 8 bits.
  Expr zero;   // Of the same type.
  Expr scale;  // An f32.
};

std::optional<Dequantized> as_dequantized(Builder& b, Value x);

// Whether `found`, which is of `x`, has 8-bit codes, and a scale and a zero that vary along no other axis than this.
bool is_byte_tensor(const std::optional<Dequantized>& found, Value x, std::optional<int64_t> axis);

// The load of an f16 or a bf16 that the element only widens.
std::optional<Expr> as_widened_half(Builder& b, Value x);

// Of such expressions of `x`.
bool varies_along(const Expr& element, Value x, int64_t axis);
Expr at_index(const Expr& element, const Dims& index);
// The tensor of the elements, with a size of 1 on each axis of `x` that they do not vary along.
Value distinct_elements(Builder& b, const Expr& element, Value x);

}  // namespace pliant
