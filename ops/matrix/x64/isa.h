#pragma once

#include <immintrin.h>

#include "ops/matrix/routines/lanes.h"

namespace pliant::matrix {
// Each file that includes this is compiled for another CPU, so none may share its code.
namespace {

// The `Isa` of the routines, for AVX2 with 8 lanes and for AVX-512 with 16.
template <int kWidest>
struct X64Isa {
  static constexpr int kLanes = kWidest;

  static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  static Floats<4> fma(Floats<4> a, Floats<4> b, Floats<4> c) { return _mm_fmadd_ps(a, b, c); }
  static Floats<8> fma(Floats<8> a, Floats<8> b, Floats<8> c) { return _mm256_fmadd_ps(a, b, c); }
#ifdef __AVX512F__
  static Floats<16> fma(Floats<16> a, Floats<16> b, Floats<16> c) { return _mm512_fmadd_ps(a, b, c); }
#endif

  static void widen_halves(const uint16_t* from, int64_t count, float* to) {
    for (int64_t i = 0; i < count; i += 8)
      _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
};

}  // namespace
}  // namespace pliant::matrix
