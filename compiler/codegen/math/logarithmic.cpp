#include <bit>
#include <limits>
#include <numbers>

#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::ln2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Past this, a^2 + 1 and a^2 - 1 have the logarithm of a^2, which itself may overflow.
constexpr double kSquareDominates = 0x1p13;

// x = 2^exponent * fraction, with the fraction between sqrt(1/2) and sqrt(2). Where x is not positive and finite,
// the exponent is its logarithm: an infinity or NaN.
struct Split {
  Value exponent;
  Value fraction;
};

Split split(Value x) {
  constexpr auto kLowestFraction = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  Value subnormal = x < 0x1p-126;
  Value bits = bitcast(select(subnormal, x * 0x1p23, x), DType::i32) - kLowestFraction;
  Value exponent = convert(bits >> 23, DType::f32) - select(subnormal, like(x, 23), 0);
  exponent = select(x < kInfinity, exponent, x);
  exponent = select(x <= 0, select(x == 0, like(x, -kInfinity), kNan), exponent);
  return {exponent, bitcast((bits & 0x7fffff) + kLowestFraction, DType::f32)};
}

// log(x) + small, for a correction under the last bit of x.
Value corrected_log(Value x, Value small) {
  auto [exponent, fraction] = split(x);
  Value f = fraction - 1;
  Value fitted = polynomial(
      f, {-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305});
  return fma(exponent, ln2, fma(f * f, fitted, small ? f + small : f));
}

// |x|^y. In f64, because an error in the logarithm grows by up to 2^7.
Value magnitude_of_power(Value x, Value y) {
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
  return convert(near_one * bitcast(bitcast(shifted, DType::i64) << 52, DType::f64), DType::f32);
}

// log1p(ordinary), or log(2a) for a large a.
Value inverse_hyperbolic(Value a, Value ordinary) {
  Value large = a > kSquareDominates;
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
