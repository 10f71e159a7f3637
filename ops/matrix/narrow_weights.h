#pragma once

#include "ops/matrix/blocks.h"
#include "ops/matrix/families.h"
#include "ops/matrix/scratch.h"
#include "ops/matrix/tiles/narrow_tile.h"
#include "vm/core/error.h"

namespace pliant::matrix {

// A packed matrix in a NarrowFormat, and the tile that walks over it.
class NarrowWeights {
 public:
  // `numbers` are a kernel's arguments type, block and has_zeros.
  NarrowWeights(const NarrowBackend& backend, const void* packed, int64_t k, const Slot* numbers,
                bool rounds_rows = false)
      : format{static_cast<WeightType>(numbers[0].integer), numbers[1].integer, numbers[2].integer != 0},
        backend_(backend),
        packed_(static_cast<const std::byte*>(packed)),
        k_(k) {
    if (!format.is_valid(rounds_rows))
      throw Error(ErrorCode::file, "the executable has weights in a format that this version of Pliant lacks");
    tile.panel_bytes = format.is_half() ? k * kWordRowBytes / 2 : format.word_rows(k) * kWordRowBytes;
    if (!format.is_half()) std::ranges::fill(tile.zeros, static_cast<float>(format.middle()));
  }

  const std::byte* panel(int64_t column) const { return packed_ + column / kPanelWidth * tile.panel_bytes; }
  // Parts of k start at multiples of this.
  int64_t granule() const { return format.is_half() ? 1 : format.block; }

  // Points the tile at `depth`, in the panels from `column` on.
  void select(int64_t column, Span depth) {
    tile.packed = panel(column);
    if (format.is_half()) {
      tile.at = depth.begin * kWordRowBytes / 2;
      tile.blocks = 1;
      tile.steps = depth.size();
      return;
    }
    const int64_t block = depth.begin == 0 ? 0 : depth.begin / format.block;
    tile.at = (format.zero_rows(k_) + block * format.block_rows()) * kWordRowBytes;
    tile.zero_at = block / 4 * kWordRowBytes + block % 4;
    tile.blocks = format.blocks(depth.size());
    tile.steps = format.block_rows() - 1;
  }

  NarrowKind kind_of(NarrowJob job, int64_t rows, int64_t columns) const {
    return {job, format.type, format.has_zeros, static_cast<int>(rows),
            static_cast<int>(ceil_div(columns, kPanelWidth))};
  }

  // Writes f32 panels, `panel_stride` apart. Each has room for `depth`, rounded up to whole granules.
  void expand(Span columns, Span depth, float* panels, int64_t panel_stride) {
    for (int64_t column = columns.begin; column < columns.end; column += kNarrowColumns) {
      select(column, depth);
      tile.c = panels + (column - columns.begin) / kPanelWidth * panel_stride;
      tile.c_stride = panel_stride;
      const NarrowKind kind = kind_of(NarrowJob::expand, 1, std::min(kNarrowColumns, columns.end - column));
      backend_.tile(kind)(&tile, kind);
    }
    tile.c = nullptr;
  }

  NarrowTile tile;
  const NarrowFormat format;

 private:
  const NarrowBackend& backend_;
  const std::byte* packed_;
  int64_t k_;
};

}  // namespace pliant::matrix
