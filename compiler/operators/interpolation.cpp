#include "compiler/operators/interpolation.h"

namespace pliant {

Expr Filter::weight(const Expr& offset) const {
  const Expr x = abs(offset);
  if (kind != Interpolation::cubic) return max(1 - x, 0);
  const double a = cubic_slope;
  // In factors, which are exactly 0 at the other elements.
  const Expr near = (x - 1) * (((a + 2) * x - 1) * x - 1), far = a * (x - 1) * (x - 2) * (x - 2);
  return select(x <= 1, near, select(x < 2, far, 0));
}

DType interpolation_type(DType dtype) {
  if (!is_float(dtype) && !is_integer(dtype))
    throw Error(ErrorCode::model, "expected numbers to interpolate, found {}", dtype);
  return dtype != DType::f32 && size_of(dtype) >= 4 ? DType::f64 : DType::f32;
}

Expr held_within(const Expr& coordinate, const Dim& size) { return clamp(cast(coordinate, DType::i64), 0, size - 1); }

}  // namespace pliant
