#include <arm_neon.h>

#include "ops/matrix/neon/neon.h"
#include "ops/matrix/routines/all.h"

namespace pliant::matrix {
namespace {

struct Neon {
  static constexpr int kLanes = 4;

  static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  static Floats<4> fma(Floats<4> a, Floats<4> b, Floats<4> c) { return vfmaq_f32(c, a, b); }

  static void widen_halves(const uint16_t* from, int64_t count, float* to) {
    for (int64_t i = 0; i < count; i += kLanes)
      vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))));
  }
};

}  // namespace

constinit const Routines kNeonRoutines = kRoutinesFor<Neon>;

}  // namespace pliant::matrix
