#include <fmt/format.h>

#include "ops/matrix/arm64/tiles.h"
#include "ops/matrix/neon/neon.h"
#include "vm/platform/aarch64_features.h"

namespace pliant::matrix {
namespace {

using arm64::Multiply;

template <typename Function>
Code<Function> in_pages(const std::vector<uint32_t>& words, std::string_view name, int rows, int columns) {
  auto pages = std::make_unique<CodePages>(
      std::span(reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint32_t)));
  pages->name_for_profiler(fmt::format("{} {}x{}", name, rows, columns));
  return {pages->template entry<Function>(), std::move(pages)};
}

// Up to 24 of the 32 registers hold sums.
template <Multiply kMultiply>
struct Strips {
  static Code<StripFunction> make(TileKind kind) {
    return in_pages<StripFunction>(assemble_strip(kMultiply, kind), kIsFloats ? "matmul_f32" : "matmul_u8i8", kind.rows,
                                   kind.columns);
  }

  static constexpr bool kIsFloats = kMultiply == Multiply::floats;
  static inline constinit StripCache cache{};
  static constexpr Backend backend(const Backend* paired = nullptr) {
    return {{4, 3, 2, 1, 1, 1}, make, &cache, pack_neon, kIsFloats ? Terms::floats : Terms::bytes, paired};
  }
};

using Paired = Strips<Multiply::paired_bytes>;
constexpr Backend kPaired{{1, 1, 1, 1, 1, 1}, Paired::make, &Paired::cache, nullptr, Terms::bytes};

template <bool kHasDotProduct>
struct NarrowTiles {
  static Code<NarrowFunction> make(NarrowKind kind) {
    return in_pages<NarrowFunction>(arm64::assemble_narrow_tile(kHasDotProduct, kind), "matmul_narrow", kind.rows,
                                    kind.panels * static_cast<int>(kPanelWidth));
  }

  static inline constinit NarrowCache cache{};
  static constexpr NarrowBackend kBackend =
      kHasDotProduct ? NarrowBackend{6, {4, 3, 2, 1, 1, 1}, make, &cache, round_block_neon, 6}
                     : NarrowBackend{4, {4, 3, 1, 1}, make, &cache, round_block_neon, 6};
};

template <Multiply kBytes>
constexpr Backends kBackends{Strips<Multiply::floats>::backend(),
                             Strips<kBytes>::backend(kBytes == Multiply::mixed_bytes ? &kPaired : nullptr),
                             NarrowTiles<kBytes != Multiply::widened_bytes>::kBackend,
                             {update_neon, update_neon},
                             &kNeonRoutines};

}  // namespace

const Backends* tuned_backends(Target cpu) {
  if (!cpu.runs(aarch64::kNeon)) return nullptr;
  if ((cpu.features & aarch64::dot_product) == 0) return &kBackends<Multiply::widened_bytes>;
  return (cpu.features & aarch64::i8mm) ? &kBackends<Multiply::mixed_bytes> : &kBackends<Multiply::biased_bytes>;
}

}  // namespace pliant::matrix
