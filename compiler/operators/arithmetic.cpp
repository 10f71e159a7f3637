#include "compiler/operators/arithmetic.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/ir/narrow.h"

namespace pliant {
namespace {

// Exact, by repeated squaring.
Expr integer_power(const Expr& base, const Expr& exponent) {
  // The result wraps. The powers of an odd base then repeat within these bits, and those of an even one end at 0.
  const int bits = info(base.type()).bits;
  Expr result = constant(base.type(), 1), square = base;
  for (int bit = 0; bit < bits - 2; ++bit, square = square * square)
    result = select(not_equal(rem(floor_div(exponent, int64_t{1} << bit), 2), 0), result * square, result);
  const Expr vanishes = (exponent >= bits) & equal(rem(base, 2), 0);
  return select(vanishes | ((exponent < 0) & not_equal(abs(base), 1)), 0, result);
}

}  // namespace

Expr sign(const Expr& x) { return select(x > 0, 1, select(x < 0, -1, x)); }

Expr floor_mod(const Expr& a, const Expr& b) {
  if (is_integer(a.type())) return select(equal(b, 0), 0, a - floor_div(a, b) * b);
  const Expr remainder = rem(a, b);
  return select(not_equal(remainder, 0) & ((remainder < 0) ^ (b < 0)), remainder + b, remainder);
}

Expr power(const Expr& base, const Expr& exponent) {
  if (is_integer(base.type()) && is_integer(exponent.type())) return integer_power(base, cast(exponent, DType::i64));
  const DType type = is_integer(base.type()) || exponent.type() == DType::f64 ? DType::f64 : widened(base).type();
  const Expr x = cast(base, type), result = pow(x, cast(exponent, type));
  if (!is_integer(exponent.type()) || size_of(exponent.type()) < size_of(type)) return cast(result, base.type());
  // Past the last bit of a float every exponent turns even, which loses the sign.
  const Expr count = cast(exponent, DType::i64);
  const int64_t exact = int64_t{1} << (type == DType::f64 ? 53 : 24);
  const Expr was_odd = not_equal(rem(count, 2), 0) & ((count > exact) | (count < -exact));
  return cast(select(was_odd, select(x < 0, -result, result), result), base.type());
}

Expr has_sign_bit(const Expr& x) {
  return is_float(x.type()) ? bitcast(x, x.type() == DType::f64 ? DType::i64 : DType::i32) < 0 : x < 0;
}

Expr with_sign_of(const Expr& x, const Expr& other) { return select(has_sign_bit(other), -abs(x), abs(x)); }

Expr angle_of(const Expr& y, const Expr& x) {
  const Expr ratio = select(equal(y, 0) & ~is_nan(x), 0, select(equal(abs(y), abs(x)), 1, abs(y / x)));
  const Expr angle = apply(Operation::atan, {ratio});
  return with_sign_of(select(has_sign_bit(x), std::numbers::pi - angle, angle), y);
}

Expr hypotenuse(const Expr& a, const Expr& b) {
  const Expr longer = max(abs(a), abs(b)), ratio = min(abs(a), abs(b)) / longer;
  return select(equal(abs(a), HUGE_VAL) | equal(abs(b), HUGE_VAL), constant(a.type(), HUGE_VAL),
                select(equal(longer, 0), 0, longer * sqrt(1 + ratio * ratio)));
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1.FFCp15;
    case DType::bf16: return 0x1.FEp127;
    case DType::f32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Expr through_float(const Expr& x, const std::function<Expr(const Expr&)>& function) {
  return is_integer(x.type()) ? cast(function(cast(x, DType::f64)), x.type()) : function(x);
}

Expr convert(const Expr& x, DType type, bool saturate) {
  return is_narrow(type) && x.type() != type ? narrow(widened(x), type, saturate) : cast(x, type);
}

}  // namespace pliant
