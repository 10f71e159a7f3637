#pragma once

#include <cstdint>

#include "ops/matrix/tiles/panel.h"

namespace pliant::matrix {

// Memory that later strips will read, which tiles prefetch as they go: the tile that begins at column j starts at
// `address` + j * `column_bytes`, and moves on by `step_bytes` for every kUnroll of k. Any address will do.
// For panels, it does so once for each of its own, as far apart as those.
struct Lookahead {
  enum class At : uint8_t { nothing, rows, panels } at;
  uintptr_t address;
  int64_t column_bytes;
  int64_t step_bytes;
};

inline constexpr int kUnroll = 4;
inline constexpr int64_t kMaxTileRows = 6;
inline constexpr int64_t kMaxTilePanels = 8;

// Rows of `a` that lie anywhere, and in pieces: each is Strip::k elements at each of the offsets from its address.
struct Patches {
  const float* rows[kMaxTileRows];
  const int64_t* offsets;  // In elements. There is at least one.
  const int64_t* offsets_end;
};

// A tile is the part of a product whose sums stay in registers for all of k. A strip is equal tiles side by side.
// Strides count elements.
struct Strip {
  float* c;
  const float* a;
  const float* packed;
  const float* addend;  // May be null.
  int64_t c_row_stride;
  int64_t a_row_stride;
  int64_t addend_row_stride;
  int64_t panel_stride;
  int64_t k;
  const Lookahead* lookahead;  // May be null.
  const Patches* patches;      // If not null, it stands in for `a`.
};

// Does the columns [begin, end), which start a panel and are one or more whole tiles.
using StripFunction = void (*)(const Strip* strip, int64_t begin, int64_t end);

struct TileKind {
  int rows;
  int columns;  // No more than Backend::tile_panels allows.
  Lookahead::At looks_at;
  bool reads_patches;
};

}  // namespace pliant::matrix
