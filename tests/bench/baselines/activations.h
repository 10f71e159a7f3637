// Functions of vectors, with minimax coefficients. The relative error is at most 3e-7 for exp2 and tanh. For silu and
// softplus it grows to 1e-6 at -20, which is what rounding their argument to fp32 costs too.
#pragma once

#include <numbers>

#include "vectors.h"

namespace baselines {

inline Floats exp2(Floats x) {
#ifdef __AVX512F__
  Floats whole = _mm512_maskz_roundscale_ps(kAllLanes, x, _MM_FROUND_TO_NEAREST_INT);
#else
  x = min(splat(127), max(splat(-126), x));
#ifdef __aarch64__
  Floats whole = vrndnq_f32(x);
#else
  Floats whole = _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT);
#endif
#endif
  Floats f = x - whole;
  Floats power = (((1.326472737e-3f * f + 9.671512967e-3f) * f + 5.550733746e-2f) * f + 0.2402224208f) * f;
  power = (power + 0.6931469776f) * f + 1;
#ifdef __AVX512F__
  return _mm512_maskz_scalef_ps(kAllLanes, power, whole);
#else
  return Floats(Integers(power) + (__builtin_convertvector(whole, Integers) << 23));
#endif
}

inline Floats exp_of_negated(Floats x) { return exp2(x * -std::numbers::log2e_v<float>); }

inline Floats silu(Floats x) { return x / (1 + exp_of_negated(x)); }

// log(1 + e) is 2 atanh(e / (2 + e)), whose series is short for e up to 1.
inline Floats softplus(Floats x) {
  Floats e = exp_of_negated(max(x, -x)), s = e / (2 + e), square = s * s, series = splat(2.0f / 13);
  for (int power = 11; power > 0; power -= 2) series = series * square + 2.0f / power;
  return max(x, Floats{}) + s * series;
}

// A recurrence waits for this, so the two polynomials are evaluated in pairs of terms, for a short chain.
inline Floats tanh(Floats x) {
  x = min(splat(9), max(splat(-9), x));
  Floats x2 = x * x, x4 = x2 * x2;
  Floats above = (1 + 0.1338398038f * x2) + x4 * (3.498996202e-3f + 2.066126468e-5f * x2 + 1.341982495e-8f * x4);
  Floats below = (1 + 0.4671730186f * x2) + x4 * (2.589020685e-2f + 3.291038580e-4f * x2 + 7.804730595e-7f * x4);
  return x * above / below;
}

// The caller folds the halving into its weights. The error is small beside 1, which is what a gate needs.
inline Floats sigmoid_of_twice(Floats x) { return 0.5f + 0.5f * tanh(x); }

}  // namespace baselines
