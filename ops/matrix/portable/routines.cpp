#include <algorithm>

#include "ops/matrix/portable/backend.h"
#include "ops/matrix/routines/all.h"
#include "vm/core/half.h"

namespace pliant::matrix {
namespace {

struct Portable {
  static constexpr int kLanes = 4;

  static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  [[gnu::noinline]] static Floats<4> fma(Floats<4> a, Floats<4> b, Floats<4> c) {
    return Floats<4>{fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1]), fma(a[2], b[2], c[2]), fma(a[3], b[3], c[3])};
  }

  static void widen_halves(const uint16_t* from, int64_t count, float* to) {
    std::transform(from, from + count, to, half::to_float);
  }
};

}  // namespace

constinit const Routines kPortableRoutines = kRoutinesFor<Portable>;

}  // namespace pliant::matrix
