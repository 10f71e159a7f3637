#include "ops/real_time.h"

#include "ops/library/forest_tables.h"
#include "ops/matrix/blocks.h"
#include "ops/matrix/families.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

using namespace matrix;

enum KernelUse : uint8_t {
  kFloatTiles = 1,
  kByteTiles = 2,
  kPatchTiles = 4,  // Of the same terms as the others.
  kNarrowTiles = 8,
  kScratch = 16,
  kIntegerResults = 32,
  kOnlySizes = 64,
};

// A kernel that is not listed has no tiles, and is taken to do the worst otherwise.
int uses_of(std::string_view name) {
  constexpr int kConvolution = kPatchTiles | kScratch;
  static constexpr std::pair<std::string_view, int> kListed[] = {
      {kPack, 0},
      {kBatchedPack, 0},
      {kMatmul, kFloatTiles},
      {kMatmulThen, kFloatTiles},
      {kBatchedMatmul, kFloatTiles},
      {kByteMatmul, kByteTiles},
      {kBatchedByteMatmul, kByteTiles},
      {kNarrowMatmul, kFloatTiles | kNarrowTiles | kScratch},
      {kConvolve, kFloatTiles | kConvolution},
      {kConvolvePatches, kFloatTiles | kConvolution},
      {kByteConvolve, kByteTiles | kConvolution},
      {kNarrowConvolve, kFloatTiles | kNarrowTiles | kConvolution},
      {kDepthwiseConvolve, 0},
      {kAttention, kFloatTiles | kScratch},
      {kChooseBlocks, kIntegerResults | kOnlySizes},
      {forest::kKeysOfF32, kIntegerResults},
      {forest::kKeysOfF64, kIntegerResults},
      {forest::kVotesOfF32, 0},
      {forest::kVotesOfF64, 0},
      {"couple_pairs", kScratch},
      {"fourier_f32", kScratch}};
  for (const auto& [listed, uses] : kListed)
    if (listed == name) return uses;
  return kScratch | kIntegerResults;
}

void assemble_strips(const Backend& backend, bool has_patches) {
  using enum Lookahead::At;
  for (const RowsFrom rows_from : {RowsFrom::matrix, RowsFrom::offsets, RowsFrom::table})
    for (const Lookahead::At looks_at : {nothing, rows, panels})
      if (rows_from == RowsFrom::matrix || (has_patches && looks_at != rows))
        for (int height = 1; height <= kMaxTileRows; ++height)
          for (int width = 1; width <= backend.tile_panels(height) * kPanelWidth; ++width)
            backend.strip({height, width, looks_at, rows_from});
}

void assemble_narrow_tiles(const NarrowBackend& backend, WeightType type, bool has_zeros) {
  for (int panels = 1; panels <= kNarrowPanels; ++panels) {
    backend.tile({NarrowJob::expand, type, has_zeros, 1, panels});
    for (int rows = 1; rows <= backend.most_rows && panels <= backend.panels_by_rows[rows - 1]; ++rows) {
      backend.tile({NarrowJob::multiply, type, has_zeros, rows, panels});
      if (!NarrowFormat{type}.is_half()) backend.tile({NarrowJob::multiply_bytes, type, has_zeros, rows, panels});
      if (type == WeightType::int4) backend.tile({NarrowJob::multiply_short_nibbles, type, has_zeros, rows, panels});
    }
  }
}

}  // namespace

std::vector<KernelHabits> kernel_habits(const Executable& executable) {
  std::vector<KernelHabits> habits(executable.kernels().size());
  for (size_t i = 0; i < habits.size(); ++i) {
    const std::string& name = executable.program().kernels[i].name;
    const bool is_evaluated = !executable.kernels()[i].reference;
    const int uses = !name.empty() ? uses_of(name) : is_evaluated ? kScratch : 0;
    habits[i] = {(uses & kScratch) != 0, (uses & kIntegerResults) != 0, (uses & kOnlySizes) != 0};
  }
  return habits;
}

void assemble_all_routines(const Executable& executable) {
  block_elements();  // It asks the system at first use.
  for (size_t i = 0; i < executable.kernels().size(); ++i) {
    const int uses = uses_of(executable.program().kernels[i].name);
    const Backends& backends = backends_for(executable.kernels()[i].target);
    if (uses & kFloatTiles) assemble_strips(backends.floats, uses & kPatchTiles);
    if (uses & kByteTiles) assemble_strips(backends.bytes, uses & kPatchTiles);
    if (uses & kByteTiles && backends.bytes.paired) assemble_strips(*backends.bytes.paired, false);
    if (!(uses & kNarrowTiles)) continue;
    for (const WeightType type : {WeightType::f16, WeightType::bf16, WeightType::int4, WeightType::int8}) {
      assemble_narrow_tiles(backends.narrow, type, false);
      if (!NarrowFormat{type}.is_half()) assemble_narrow_tiles(backends.narrow, type, true);
    }
  }
}

}  // namespace pliant
