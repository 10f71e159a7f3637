// The widest vector of floats that the CPU has, which must have AVX2 or NEON.
#pragma once

#ifdef __aarch64__
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include <cstdint>
#include <cstring>

namespace baselines {

#ifdef __AVX512F__
inline constexpr int kLanes = 16;
#elif defined(__aarch64__)
inline constexpr int kLanes = 4;
#else
inline constexpr int kLanes = 8;
#endif

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));

constexpr int64_t vectors_for(int64_t count) { return (count + kLanes - 1) / kLanes; }

inline Floats splat(float value) { return value - Floats{}; }

template <typename Vector = Floats>
Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
void store(float* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// `load_first` reads no further than `count` elements, and leaves the other lanes zero. The intrinsics are the masked
// ones, because GCC warns about the undefined operand that the plain ones pass.
#ifdef __AVX512F__
inline constexpr __mmask16 kAllLanes = 0xffff;
inline Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(kAllLanes, a, b); }
inline Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(kAllLanes, a, b); }
inline Floats sqrt(Floats x) { return _mm512_maskz_sqrt_ps(kAllLanes, x); }
inline Floats splat_lane(Floats x, int lane) {
  return _mm512_maskz_permutexvar_ps(kAllLanes, _mm512_set1_epi32(lane), x);
}
inline Floats load_first(const float* from, int count) {
  return count >= kLanes ? load(from) : _mm512_maskz_loadu_ps((1 << count) - 1, from);
}
#elif defined(__aarch64__)
inline Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
inline Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
inline Floats sqrt(Floats x) { return vsqrtq_f32(x); }
inline Floats splat_lane(Floats x, int lane) { return splat(x[lane]); }
inline Floats load_first(const float* from, int count) {
  if (count >= kLanes) return load(from);
  return Floats{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
#else
inline Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
inline Floats splat_lane(Floats x, int lane) { return _mm256_permutevar8x32_ps(x, _mm256_set1_epi32(lane)); }
inline Floats load_first(const float* from, int count) {
  return _mm256_maskload_ps(from, __m256i(Integers{0, 1, 2, 3, 4, 5, 6, 7} < count));
}
#endif

template <typename Vector>
float sum_of_lanes(Vector x) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  Four quarters[sizeof x / sizeof(Four)], sum;
  std::memcpy(quarters, &x, sizeof x);
  sum = quarters[0];
  for (size_t i = 1; i < sizeof x / sizeof sum; ++i) sum += quarters[i];
  sum += __builtin_shufflevector(sum, sum, 2, 3, 2, 3);
  return sum[0] + sum[1];
}

}  // namespace baselines
