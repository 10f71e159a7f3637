#include <numbers>

#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr double kLn2Rest = ln2 - static_cast<float>(ln2);
constexpr int kBias = 127;
constexpr int kFractionBits = 23;

// x = n * ln 2 + r, where n is whole and |r| <= ln 2 / 2.
struct Reduced {
  Value exponent;  // An i32 whose low bits are n plus the offset that was asked for.
  Value n;
  Value rough_r;  // Off by n * 2e-9.

  Value r() const { return fma(n, -kLn2Rest, rough_r); }
};

Reduced reduce(Value x, int offset) {
  Value shifted = fma(x, log2e, kRounder + offset);
  Value n = shifted - (kRounder + offset);
  return {bitcast(shifted, DType::i32), n, fma(n, -ln2, x)};
}

Value power_of_two(Value biased_exponent) { return bitcast(biased_exponent << kFractionBits, DType::f32); }

// Pairs of terms are independent, which shortens the chain of a recurrent cell.
Value exp_near_zero(Value r) {
  Value square = r * r;
  Value high = fma(square, fma(r, 0.008289685, 0.041898247), fma(r, 0.16667649, 0.49999148));
  return fma(square, high, fma(r, 0.9999997, 1));
}

Value expm1_near_zero(Value r) {
  return fma(r * r, polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366273, 0.0013870707}), r);
}

// exp(x) * 2^power. Scaling in two halves lets the last product alone overflow or underflow. The low limit is far
// past the subnormals, which are slow on some CPUs, because masked attention scores end up there.
Value scaled_exp(Value x, int power) {
  Reduced reduced = reduce(clamp(x, -170, 100), 2 * kBias + power);
  Value half = reduced.exponent >> 1;
  return exp_near_zero(reduced.r()) * power_of_two(half) * power_of_two(reduced.exponent - half);
}

}  // namespace

Value exp(Value x) { return scaled_exp(x, 0); }

Value expm1(Value x) {
  // At half scale, since 2^128 is no f32.
  Reduced reduced = reduce(clamp(x, -20, 89), kBias - 1);
  Value scale = power_of_two(reduced.exponent);
  Value half = fma(expm1_near_zero(reduced.r()), scale, scale - 0.5);
  return select(abs(x) < 0x1p-25, x, half + half);
}

Value sigmoid(Value x) {
  // Both sides of the fraction are scaled by 2^-32, so that exp(-x) is still finite when the result is subnormal.
  Reduced reduced = reduce(-clamp(x, -110, 30), kBias - 32);
  return 0x1p-32 / fma(exp_near_zero(reduced.r()), power_of_two(reduced.exponent), 0x1p-32);
}

Value erf(Value x) {
  // erf(a) = -expm1(log(erfc(a))), and that logarithm is close to one polynomial all the way to where erf is 1.
  Value a = at_most(abs(x), 4);
  Value fitted = polynomial(a, {-0.12837917, -0.63661957, -0.102776304, 0.019147823, 0.00016950339, -0.0016756736,
                                0.0006373604, -0.00011885992, 9.387731e-06});
  Reduced reduced = reduce(fma(a, fitted, -a), kBias);
  Value scale = power_of_two(reduced.exponent);
  return copysign(fma(expm1_near_zero(reduced.rough_r), scale, scale - 1), x);
}

Value erfc(Value x) {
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
  return copysign(select(a < 1, odd_series(a, {0.16666716, 0.008330272, 0.00020373215}), half - 0.25 / half), x);
}

Value cosh(Value x) {
  Value half = scaled_exp(abs(x), -1);
  return half + 0.25 / half;
}

Value tanh(Value x) {
  // The addition theorem, on a = n * ln 2 / 2 + r. The first term's tanh is (2^n - 1) / (2^n + 1).
  Value a = at_most(abs(x), 10);
  Value shifted = fma(a, 2 * log2e, kRounder + kBias);
  Value r = fma(shifted - (kRounder + kBias), -ln2 / 2, a);
  Value tanh_r = odd_series(r, {-0.33331266, 0.13110282});
  Value scale = power_of_two(bitcast(shifted, DType::i32));
  Value below = scale - 1;
  Value above = scale + 1;
  return copysign(fma(above, tanh_r, below) / fma(below, tanh_r, above), x);
}

}  // namespace pliant::codegen
