#include <immintrin.h>

#include "ops/matrix/routines/all.h"
#include "ops/matrix/x64/routines.h"

namespace pliant::matrix {
namespace {

struct Avx2 {
  static constexpr int kLanes = 8;

  static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  static Floats<4> fma(Floats<4> a, Floats<4> b, Floats<4> c) { return _mm_fmadd_ps(a, b, c); }
  static Floats<8> fma(Floats<8> a, Floats<8> b, Floats<8> c) { return _mm256_fmadd_ps(a, b, c); }

  static void widen_halves(const uint16_t* from, int64_t count, float* to) {
    for (int64_t i = 0; i < count; i += 8)
      _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
};

}  // namespace

constinit const Routines kAvx2Routines = kRoutinesFor<Avx2>;

}  // namespace pliant::matrix
