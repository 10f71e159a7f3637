#include "compiler/operators/arithmetic.h"

#include "compiler/ir/narrow.h"

namespace pliant {
namespace {

// Exact, by repeated squaring. Only 0, 1 and -1 have powers past the 63rd that fit, and for those the parity decides.
Expr integer_power(const Expr& base, const Expr& exponent) {
  constexpr int kBits = 6, kLargest = (1 << kBits) - 1;
  const Expr bounded = select((exponent < 0) | (exponent > kLargest), kLargest - 1 + floor_mod(exponent, 2), exponent);
  Expr result = constant(base.type(), 1), square = base;
  for (int bit = 0; bit < kBits; ++bit, square = square * square)
    result = select(equal(rem(floor_div(bounded, 1 << bit), 2), 1), result * square, result);
  return select((exponent < 0) & not_equal(abs(base), 1), 0, result);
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
  return cast(pow(cast(base, type), cast(exponent, type)), base.type());
}

Expr through_float(const Expr& x, const std::function<Expr(const Expr&)>& function) {
  return is_integer(x.type()) ? cast(function(cast(x, DType::f64)), x.type()) : function(x);
}

Expr convert(const Expr& x, DType type, bool saturate) {
  return is_narrow(type) && x.type() != type ? narrow(widened(x), type, saturate) : cast(x, type);
}

// An f64 holds the whole range as normal numbers, so rounding is a carry into its exponent.
Expr to_power_of_two(const Expr& x, Rounding rounding, bool saturate) {
  constexpr int64_t kFractionBits = 52, kUnit = int64_t{1} << kFractionBits, kRebias = 1023 - 127;
  constexpr int64_t kLargest = 254, kNan = 255;
  const Expr magnitude = abs(cast(x, DType::f64));
  const int64_t carry = rounding == Rounding::up ? kUnit - 1 : (rounding == Rounding::nearest ? kUnit / 2 : 0);
  const Expr exponent = ((bitcast(magnitude, DType::i64) + carry) >> kFractionBits) - kRebias;
  const Expr held = clamp(exponent, 0, kLargest);
  const Expr is_number = saturate ? ~is_nan(magnitude) : equal(exponent, held);
  return bitcast(cast(select(is_number, held, kNan), DType::u8), DType::f8e8m0);
}

}  // namespace pliant
