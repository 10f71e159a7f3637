#pragma once

#include "compiler/builder/builder.h"

// What resizing and sampling share. Coordinates count elements: the first one is at 0.
namespace pliant {

enum class Interpolation : uint8_t { nearest, linear, cubic };

struct Filter {
  Interpolation kind = Interpolation::nearest;
  double cubic_slope = -0.75;  // The `a` of Keys' cubic convolution.

  // How far a linear or a cubic filter reaches to each side.
  int64_t radius() const { return kind == Interpolation::cubic ? 2 : 1; }
  Expr weight(const Expr& offset) const;
};

// The float type in which elements of `dtype` are interpolated.
DType interpolation_type(DType dtype);
// A whole float as an index that is held within an axis that is not empty, even if it is infinite or NaN.
Expr held_within(const Expr& coordinate, const Dim& size);

}  // namespace pliant
