#include "ops/matrix/x64/backend.h"

#include "vm/platform/x64_features.h"

namespace pliant::matrix {

const Backend* x64_backend(Target cpu) {
  static constinit StripCache avx2_cache{}, avx512_cache{};
  // 12 of 16 registers hold sums in AVX2, and up to 24 of 32 in AVX-512.
  static constexpr Backend kAvx2{{6, 3, 2, 1, 1, 1}, generate_avx2_strip, &avx2_cache, pack_avx2};
  static constexpr Backend kAvx512{{8, 8, 4, 4, 4, 4}, generate_avx512_strip, &avx512_cache, pack_avx2};
  if (cpu.runs(x64::kAvx512)) return &kAvx512;
  return cpu.runs(x64::kAvx2) ? &kAvx2 : nullptr;
}

}  // namespace pliant::matrix
