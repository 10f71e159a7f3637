#pragma once

#include "compiler/builder/builder.h"

// `before` and `after` have an amount for each axis. A negative one removes elements.
namespace pliant {

Value pad_with_value(Builder& b, Value x, const Dims& before, const Dims& after, const Expr& value);

enum class Border : uint8_t { edge, reflect, wrap };

// Pads with elements of `x`, after removing those that negative amounts remove.
Value pad_with_border(Builder& b, Value x, const Dims& before, const Dims& after, Border border);

// Crops `x`, or pads it with zeros, around its centre.
Value center_crop_pad(Builder& b, Value x, const Dims& shape);

}  // namespace pliant
