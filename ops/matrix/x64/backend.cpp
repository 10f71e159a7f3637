#include "ops/matrix/x64/backend.h"

#include "ops/matrix/x64/routines.h"
#include "vm/platform/x64_features.h"

namespace pliant::matrix {
namespace {

template <Vectors kVectors>
const Backends& backends_with() {
  static constinit StripCache float_cache{}, integer_cache{};
  static constinit NarrowCache narrow_cache{};
  constexpr auto floats = [](TileKind kind) { return generate_strip(kVectors, Terms::floats, kind); };
  constexpr auto bytes = [](TileKind kind) { return generate_strip(kVectors, Terms::bytes, kind); };
  constexpr auto narrow = [](NarrowKind kind) { return generate_narrow_tile(kVectors, kind); };
  // 12 of 16 registers hold sums in AVX2, and up to 24 of 32 in AVX-512.
  static constexpr Backends kBackends =
      kVectors == Vectors::avx2 ? Backends{{{6, 3, 2, 1, 1, 1}, floats, &float_cache, pack_avx2},
                                           {{4, 2, 1, 1, 1, 1}, bytes, &integer_cache, pack_avx2, Terms::bytes},
                                           {4, {3, 2, 1, 1}, narrow, &narrow_cache, round_block_avx2},
                                           {update_avx2, update_avx2},
                                           &kAvx2Routines}
                                : Backends{{{8, 8, 4, 4, 4, 4}, floats, &float_cache, pack_avx2},
                                           {{8, 8, 4, 4, 4, 4}, bytes, &integer_cache, pack_avx2, Terms::bytes},
                                           {6, {4, 4, 4, 4, 4, 4}, narrow, &narrow_cache, round_block_avx2},
                                           {update_avx512, update_avx512},
                                           &kAvx512Routines};
  return kBackends;
}

}  // namespace

const Backends* tuned_backends(Target cpu) {
  if (cpu.runs(x64::kAvx512))
    return (cpu.features & x64::avx512_vnni) ? &backends_with<Vectors::avx512_vnni>()
                                             : &backends_with<Vectors::avx512>();
  return cpu.runs(x64::kAvx2) ? &backends_with<Vectors::avx2>() : nullptr;
}

}  // namespace pliant::matrix
