#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/pair.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::ln2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// x = 2^exponent * fraction, with the fraction between sqrt(1/2) and sqrt(2). Where x is not positive and finite,
// the exponent is its logarithm: an infinity or NaN.
struct Split {
  Value exponent;
  Value fraction;
};

Split split(Value x) {
  const int width = fraction_bits(x);
  const auto lowest_fraction = by_width<int64_t>(x, std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2),
                                                 std::bit_cast<int64_t>(std::numbers::sqrt2 / 2));
  Value subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  Value bits = to_bits(select(subnormal, x * std::ldexp(1.0, width), x)) - lowest_fraction;
  Value exponent = convert(convert(bits >> width, DType::i32), x.type()) - select(subnormal, like(x, width), 0);
  exponent = select(x < kInfinity, exponent, x);
  exponent = select(x <= 0, select(x == 0, like(x, -kInfinity), kNan), exponent);
  return {exponent, from_bits((bits & ((int64_t{1} << width) - 1)) + lowest_fraction)};
}

// To some 64 bits, since pow multiplies the error by up to 2^10. The fraction's is 2 * atanh(s).
Pair log_f64(Value x) {
  constexpr double kTwoThirdsLow = 0x1.5555555555555p-55;
  auto [exponent, fraction] = split(x);
  Value above = fraction - 1;
  Pair sum = ordered_sum(like(x, 1), fraction);
  Value inverse = 1 / sum.high;
  Value quotient = above * inverse;
  Pair s{quotient, fma(-quotient, sum.low, fma(-quotient, sum.high, above)) * inverse};

  Pair square = s * s;
  Value fitted =
      polynomial(square.high, {0.4, 0.2857142857142937, 0.22222222221655138, 0.18181818335562422, 0.1538459494439715,
                               0.13334805679298412, 0.11706209953550312, 0.11723454509771844});
  Pair series = square * ordered_sum(like(x, 2.0 / 3), square.high * fitted).plus(kTwoThirdsLow);
  Pair of_fraction = s * ordered_sum(like(x, 2), series.high).plus(series.low);
  Pair of_exponent = exact_product(exponent, ln2);
  return ordered_sum(of_exponent.high, of_fraction.high)
      .plus(fma(exponent, kLn2Low, of_exponent.low + of_fraction.low));
}

// log(x) + small, for a correction under the last bit of x.
Value corrected_log(Value x, Value small) {
  if (is_f64(x)) return (small ? log_f64(x).plus(small) : log_f64(x)).rounded();
  auto [exponent, fraction] = split(x);
  Value f = fraction - 1;
  Value fitted = polynomial(
      f, {-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305});
  return fma(exponent, ln2, fma(f * f, fitted, small ? f + small : f));
}

// |x|^y. That of an f32 is computed in f64, because an error in the logarithm grows by up to 2^7.
Value magnitude_of_power(Value x, Value y) {
  if (is_f64(x)) return exp(log_f64(abs(x)) * y);
  auto [exponent, fraction] = split(abs(x));
  Value m = convert(fraction, DType::f64);
  Value s = (m - 1) / (m + 1);
  Value fitted = polynomial(
      s * s, {2.8853900817900873, 0.96179667332929, 0.5770835879624149, 0.4116725168112945, 0.34073416219080926});
  Value z = clamp(fma(s, fitted, convert(exponent, DType::f64)) * convert(y, DType::f64), -200, 200);

  constexpr double kBiasedRounder = 0x1.8p52 + 1023;
  Value shifted = z + kBiasedRounder;
  Value near_one = polynomial(z - (shifted - kBiasedRounder),
                              {1, 0.6931471807045326, 0.24022651066561534, 0.05550410365990457, 0.009618038132006748,
                               0.0013333935056138984, 0.00015466756332240263, 1.5196156443778884e-05});
  return convert(near_one * power_of_two(to_bits(shifted)), DType::f32);
}

// log1p(ordinary), or log(2a) for a large a.
Value inverse_hyperbolic(Value a, Value ordinary) {
  // Past this, a^2 + 1 and a^2 - 1 have the logarithm of a^2, which itself may overflow.
  Value large = a > by_width(a, 0x1p13, 0x1p28);
  return log1p(select(large, a - 1, ordinary)) + select(large, like(a, ln2), 0);
}

}  // namespace

Value log(Value x) { return corrected_log(x, {}); }

Value log1p(Value x) {
  Value sum = x + 1;
  Value lost = (x - (sum - 1)) / sum;
  return select(x == 0, x, corrected_log(sum, select(lost == lost, lost, 0)));
}

Value pow(Value x, Value y) {
  Value result = magnitude_of_power(x, y);
  Value whole = floor(y) == y;
  Value half = y * 0.5;
  result = select(whole & (floor(half) != half), copysign(result, x), result);
  result = select(~whole & (x < 0) & (x > -kInfinity), kNan, result);
  return select((y == 0) | (x == 1) | ((x == -1) & (abs(y) == kInfinity)), 1, result);
}

Value asinh(Value x) {
  Value a = abs(x);
  return copysign(inverse_hyperbolic(a, fma(a, a / (1 + sqrt(fma(a, a, 1))), a)), x);
}

Value acosh(Value x) {
  Value t = x - 1;
  return inverse_hyperbolic(x, select(t < 0, kNan, t + sqrt(fma(t, t, t + t))));
}

Value atanh(Value x) {
  Value a = abs(x);
  Value twice = a + a;
  return copysign(0.5 * log1p(select(a > 1, kNan, fma(twice, a / (1 - a), twice))), x);
}

}  // namespace pliant::codegen
