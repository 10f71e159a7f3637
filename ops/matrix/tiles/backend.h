#pragma once

#include <atomic>
#include <memory>

#include "ops/matrix/tiles/packing.h"
#include "ops/matrix/tiles/strip.h"
#include "vm/platform/code_pages.h"

namespace pliant::matrix {

struct StripCode {
  StripFunction function;
  std::unique_ptr<CodePages> pages;  // Null unless the function was generated.
};

struct CachedStrip {
  std::atomic<StripFunction> function;
  const CodePages* pages;
};

using StripCache = CachedStrip[2][3][kMaxTileRows][kMaxTilePanels * kPanelWidth];

// All that the f32 matrix kernels need from one family of CPUs.
struct Backend {
  // The widest tile of so many rows that leaves registers for the operands.
  int64_t tile_panels(int64_t rows) const { return panels_by_rows[rows - 1]; }

  // It is made at first use, and kept for the life of the process.
  StripFunction strip(TileKind kind) const {
    CachedStrip& entry = (*cache)[kind.reads_patches][static_cast<int>(kind.looks_at)][kind.rows - 1][kind.columns - 1];
    const StripFunction function = entry.function.load(std::memory_order_acquire);
    return function != nullptr ? function : fill(entry, kind);
  }

  StripFunction fill(CachedStrip& entry, TileKind kind) const;

  int64_t panels_by_rows[kMaxTileRows];
  StripCode (*make_strip)(TileKind kind);
  StripCache* cache;
  // Fills the panels [first, last).
  void (*pack)(const Packing& packing, int64_t first, int64_t last);
};

}  // namespace pliant::matrix
