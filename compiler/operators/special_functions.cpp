#include "compiler/operators/special_functions.h"

#include <cmath>
#include <numbers>
#include <ranges>

namespace pliant {
namespace {

constexpr double kHalfTurn = std::numbers::pi, kRootOfTwo = std::numbers::sqrt2;
constexpr double kLogRootOfTurn = 0.91893853320467274178;  // log(sqrt(2 pi))
// From here on, Stirling's series are exact in f64. Smaller arguments are moved up by the recurrence.
constexpr int kStirlingStart = 10;

// The constant term comes first.
Expr power_series(const Expr& x, std::initializer_list<double> coefficients) {
  std::optional<Expr> total;
  for (const double coefficient : coefficients | std::views::reverse)
    total = total ? *total * x + coefficient : constant(x.type(), coefficient);
  return *total;
}

Expr complementary_erf(const Expr& x) { return apply(Operation::erfc, {x}); }

// The w >= 0 with erf(w) = inside and erfc(w) = outside. Each of the two is the more exact where it is small.
Expr erf_root(const Expr& inside, const Expr& outside) {
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  // Abramowitz and Stegun's 26.2.23 is good to three digits, and each step of Halley's method triples those.
  const Expr t = sqrt(-2 * log(outside / 2));
  const Expr quantile =
      t - power_series(t, {2.515517, 0.802853, 0.010328}) / power_series(t, {1, 1.432788, 0.189269, 0.001308});
  Expr w = select(inside < 0.01, inside / kSlope, quantile / kRootOfTwo);
  for (int step = 0; step < 2; ++step) {
    const Expr excess = select(inside < 0.5, erf(w) - inside, outside - complementary_erf(w));
    const Expr growth = exp(w * w / 2), newton = excess * growth * growth / kSlope;
    w = w - newton / (1 + w * newton);
  }
  return select(equal(outside, 0), HUGE_VAL, w);
}

}  // namespace

Expr log_gamma(const Expr& x) {
  const Expr given = cast(x, DType::f64), z = select(given < 0, 1 - given, abs(given));
  const Expr is_small = z < kStirlingStart, y = select(is_small, z + kStirlingStart, z);
  Expr rising = z;
  for (int k = 1; k < kStirlingStart; ++k) rising = rising * (z + k);
  const Expr series = power_series(
      1 / (y * y), {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156});
  const Expr positive = (y - 0.5) * log(y) - y + kLogRootOfTurn + series / y - log(select(is_small, rising, 1));
  const Expr reflected = std::log(kHalfTurn) - log(abs(sin(kHalfTurn * (given - round(given))))) - positive;
  const Expr result = select(equal(given, 1) | equal(given, 2), 0, select(given < 0, reflected, positive));
  return cast(select(equal(z, HUGE_VAL), z, result), x.type());
}

Expr digamma(const Expr& x) {
  const Expr given = cast(x, DType::f64), z = select(given < 0, 1 - given, given);
  const Expr is_small = z < kStirlingStart, y = select(is_small, z + kStirlingStart, z), inverse_square = 1 / (y * y);
  Expr steps = 1 / z;
  for (int k = 1; k < kStirlingStart; ++k) steps = steps + 1 / (z + k);
  const Expr series =
      power_series(inverse_square, {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12});
  const Expr positive = log(y) - 0.5 / y - series * inverse_square - select(is_small, steps, 0);
  const Expr fraction = given - round(given);
  const Expr reflected = positive - kHalfTurn / apply(Operation::tan, {kHalfTurn * fraction});
  return cast(select(given < 0, select(equal(fraction, 0), std::nan(""), reflected), positive), x.type());
}

Expr inverse_erf(const Expr& x) {
  const Expr size = abs(cast(x, DType::f64)), root = erf_root(size, 1 - size);
  return cast(select(x < 0, -root, root), x.type());
}

Expr normal_cdf(const Expr& x) { return cast(complementary_erf(cast(x, DType::f64) / -kRootOfTwo) / 2, x.type()); }

Expr log_normal_cdf(const Expr& x) {
  const Expr given = cast(x, DType::f64), tail = normal_cdf(-abs(given)), square = given * given;
  const Expr far = log(power_series(1 / square, {1, -1, 3, -15, 105, -945}) / -given) - square / 2 - kLogRootOfTurn;
  return cast(select(given > 0, log1p(-tail), select(given < -30, far, log(tail))), x.type());
}

Expr normal_quantile(const Expr& p) {
  const Expr given = cast(p, DType::f64);
  const Expr root = kRootOfTwo * erf_root(abs(2 * given - 1), 2 * min(given, 1 - given));
  return cast(select(p < 0.5, -root, root), p.type());
}

Expr log_add_exp(const Expr& a, const Expr& b) {
  return select(equal(a, b), a + std::numbers::ln2, max(a, b) + log1p(exp(-abs(a - b))));
}

}  // namespace pliant
