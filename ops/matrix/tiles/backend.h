#pragma once

#include "ops/matrix/tiles/cached_code.h"
#include "ops/matrix/tiles/packing.h"
#include "ops/matrix/tiles/strip.h"

namespace pliant::matrix {

// What the 32-bit words of a Strip hold. With `bytes`, a word of `a` is four unsigned bytes and one of `packed` four
// signed ones, and a step adds their four products to an i32, exactly. All else is as for floats.
enum class Terms : uint8_t { floats, bytes };

using StripCache = CachedCode<StripFunction>[3][3][kMaxTileRows][kMaxTilePanels * kPanelWidth];

// What matmuls and convolutions of one kind of terms need from one family of CPUs.
struct Backend {
  // The widest tile of so many rows that leaves registers for the operands.
  int64_t tile_panels(int64_t rows) const { return panels_by_rows[rows - 1]; }

  StripFunction strip(TileKind kind) const {
    auto& by_size = (*cache)[static_cast<int>(kind.rows_from)][static_cast<int>(kind.looks_at)];
    return by_size[kind.rows - 1][kind.columns - 1].get([this, kind] { return make_strip(kind); });
  }

  int64_t panels_by_rows[kMaxTileRows];
  Code<StripFunction> (*make_strip)(TileKind kind);
  StripCache* cache;
  // Fills the panels [first, last).
  void (*pack)(const Packing& packing, int64_t first, int64_t last);
  Terms terms = Terms::floats;
  // Quicker strips of one panel, if there are any. They read a copy of it in which each column has the words of two
  // rows side by side. Each of the last k % kUnroll rows is paired with zeros.
  const Backend* paired = nullptr;
};

}  // namespace pliant::matrix
