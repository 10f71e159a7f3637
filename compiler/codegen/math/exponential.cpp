#include <cmath>
#include <numbers>

#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/pair.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// x = n * ln 2 + r, where n is whole and |r| <= ln 2 / 2.
struct Reduced {
  Value exponent;  // An integer whose low bits are n plus the offset that was asked for.
  Value n;
  Value rough_r;  // Off by n times the error of ln 2 in this type.

  Value r() const { return fma(n, -by_width(n, ln2 - static_cast<float>(ln2), kLn2Low), rough_r); }
};

Reduced reduce(Value x, int offset) {
  Value shifted = fma(x, log2e, rounder(x) + offset);
  Value n = shifted - (rounder(x) + offset);
  return {to_bits(shifted), n, fma(n, -ln2, x)};
}

// (exp(r) - 1 - r) / r^2
Value exp_curvature(Value r) {
  if (!is_f64(r)) return polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366273, 0.0013870707});
  return polynomial(r, {0.5, 0.1666666666666667, 0.04166666666666667, 0.00833333333332608, 0.0013888888888883416,
                        0.00019841269875012652, 2.4801587326462975e-05, 2.7557255156868756e-06, 2.755727263819065e-07,
                        2.5105318184818993e-08, 2.0915066119079847e-09});
}

Value expm1_near_zero(Value r) { return fma(r * r, exp_curvature(r), r); }

// exp(r + small), where `small` may be missing.
Value exp_near_zero_f64(const Reduced& reduced, Value small) {
  Value r = reduced.rough_r;
  Value low = small ? fma(reduced.n, -kLn2Low, small) : reduced.n * -kLn2Low;
  Value curved = r * r * exp_curvature(r);
  Pair linear = ordered_sum(like(r, 1), r);
  return linear.high + (fma(low, linear.high + curved, linear.low) + curved);
}

Value exp_near_zero(const Reduced& reduced, Value small = {}) {
  if (is_f64(reduced.n)) return exp_near_zero_f64(reduced, small);
  // Pairs of terms are independent, which shortens the chain of a recurrent cell.
  Value r = reduced.r();
  Value square = r * r;
  Value high = fma(square, fma(r, 0.008289685, 0.041898247), fma(r, 0.16667649, 0.49999148));
  return fma(square, high, fma(r, 0.9999997, 1));
}

// exp(x + small) * 2^power. Scaling in two halves lets the last product alone overflow or underflow. The low limit is
// far past the subnormals, which are slow on some CPUs, because masked attention scores end up there.
Value scaled_exp(Value x, int power, Value small = {}) {
  Reduced reduced = reduce(clamp(x, by_width(x, -170, -1400), by_width(x, 100, 720)), 2 * exponent_bias(x) + power);
  Value half = reduced.exponent >> 1;
  return exp_near_zero(reduced, small) * power_of_two(half) * power_of_two(reduced.exponent - half);
}

// For |x| <= 1.
Value erf_series_f64(Value x) {
  return fma(x,
             polynomial(x * x, {0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
                                0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707,
                                -1.492473690741966e-05, 1.6447424703317362e-06, -1.6208483801871705e-07,
                                1.3720064546777686e-08, -7.795898827002142e-10}),
             x);
}

// erfc(|x|), from (1 + 2a) * exp(a^2) * erfc(a), which stays near 1. What rounding takes from the square would grow in
// the exponential.
Value erfc_tail_f64(Value x) {
  Value a = at_most(abs(x), 27.5);
  Value excess =
      polynomial((a - 4) / (a + 4),
                 {0.2329951186255525,     -0.1396211168405629,     0.01537965210262074,     0.06809705425473732,
                  -0.10103906603635213,   0.09373283499679412,     -0.06633036581152939,    0.03716751556249286,
                  -0.016197734059115006,  0.005031969755895426,    -0.00075777334141333,    -0.00019925550755614952,
                  0.000150622243948303,   -2.4403169244974074e-05, -1.1224789135154701e-05, 5.7178872846321855e-06,
                  3.0135049944875397e-07, -8.351619688696847e-07,  6.270727157198311e-08,   1.1534943745754157e-07,
                  -7.71541861441783e-09,  -1.3670989863347383e-08, -1.8206098680308682e-09});
  Value bell = exp(exact_product(a, -a));
  return fma(excess, bell, bell) / fma(a, 2, 1);
}

}  // namespace

Value exp(Value x) { return scaled_exp(x, 0); }

Value exp(const Pair& x) { return scaled_exp(x.high, 0, select(abs(x.high) < 1000, x.low, 0)); }

Value expm1(Value x) {
  // At half scale, since the last power of two is infinite.
  Reduced reduced = reduce(clamp(x, by_width(x, -20, -45), by_width(x, 89, 710)), exponent_bias(x) - 1);
  Value scale = power_of_two(reduced.exponent);
  Value half = fma(expm1_near_zero(reduced.r()), scale, scale - 0.5);
  return select(abs(x) < by_width(x, 0x1p-25, 0x1p-54), x, half + half);
}

Value sigmoid(Value x) {
  // Both sides of the fraction are scaled down, so that exp(-x) is still finite when the result is subnormal.
  const int down = by_width(x, 32, 64);
  const double one = std::ldexp(1.0, -down);
  Reduced reduced = reduce(-clamp(x, by_width(x, -110, -750), by_width(x, 30, 45)), exponent_bias(x) - down);
  return one / fma(exp_near_zero(reduced), power_of_two(reduced.exponent), one);
}

Value erf(Value x) {
  if (is_f64(x)) return select(abs(x) < 1, erf_series_f64(x), copysign(1 - erfc_tail_f64(x), x));
  // erf(a) = -expm1(log(erfc(a))), and that logarithm is close to one polynomial all the way to where erf is 1.
  Value a = at_most(abs(x), 4);
  Value fitted = polynomial(a, {-0.12837917, -0.63661957, -0.102776304, 0.019147823, 0.00016950339, -0.0016756736,
                                0.0006373604, -0.00011885992, 9.387731e-06});
  Reduced reduced = reduce(fma(a, fitted, -a), exponent_bias(x));
  Value scale = power_of_two(reduced.exponent);
  return copysign(fma(expm1_near_zero(reduced.rough_r), scale, scale - 1), x);
}

Value erfc(Value x) {
  if (is_f64(x)) {
    Value tail = erfc_tail_f64(x);
    return select(abs(x) < 0.75, 1 - erf_series_f64(x), select(x < 0, 2 - tail, tail));
  }
  // erfc(a) = exp(-a^2) * P(2 / (2 + a)). What rounding takes from the square would grow in the exponential.
  Value a = at_most(abs(x), 10.5);
  Value square = a * a;
  Value t = 2 / (2 + convert(a, DType::f64));
  Value factor =
      t * polynomial(t, {0.2820983863328583, 0.28197970111349746, 0.2484584947118262, 0.16293550173406632,
                         0.15496122285766536, -0.2618104249691712, 0.584872018040831, -1.1433686656242303,
                         1.1945268497563108, -0.6914133166690326, 0.21524650745794202, -0.028486274399915235});
  Value tail = convert(factor * (1 - convert(fma(a, a, -square), DType::f64)), DType::f32) * exp(-square);
  return select(x < 0, 2 - tail, tail);
}

Value sinh(Value x) {
  Value a = abs(x);
  Value half = scaled_exp(a, -1);
  Value series = odd_series(a, {0.16666716, 0.008330272, 0.00020373215},
                            {0.16666666666666666, 0.008333333333333299, 0.00019841269841324198, 2.7557319191381816e-06,
                             2.5052117695907823e-08, 1.6057679623801638e-10, 7.746178593018827e-13});
  return copysign(select(a < 1, series, half - 0.25 / half), x);
}

Value cosh(Value x) {
  Value half = scaled_exp(abs(x), -1);
  return half + 0.25 / half;
}

Value tanh(Value x) {
  // The addition theorem, on a = n * ln 2 / 2 + r. The first term's tanh is (2^n - 1) / (2^n + 1).
  Value a = at_most(abs(x), by_width(x, 10, 20));
  const double biased_rounder = rounder(x) + exponent_bias(x);
  Value shifted = fma(a, 2 * log2e, biased_rounder);
  Value r = fma(shifted - biased_rounder, -ln2 / 2, a);
  Value tanh_r = odd_series(r, {-0.33331266, 0.13110282},
                            {-0.3333333333333333, 0.1333333333333283, -0.05396825396558279, 0.021869488002812,
                             -0.008863184771191458, 0.003589643755225238, -0.0013952767284672706});
  Value scale = power_of_two(to_bits(shifted));
  Value below = scale - 1;
  Value above = scale + 1;
  return copysign(fma(above, tanh_r, below) / fma(below, tanh_r, above), x);
}

}  // namespace pliant::codegen
