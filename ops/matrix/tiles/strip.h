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

// Rows of `a` that lie anywhere, and in pieces of Strip::k elements. There is at least one piece.
struct Patches {
  // Either each row has its pieces at the same offsets from its address, in elements,
  const float* rows[kMaxTileRows];
  const int64_t* offsets;
  // or, if this is not null, a table has kMaxTileRows addresses for each piece, and the pieces start `shift` after
  // those.
  const float* const* table;
  int64_t shift;
  const void* end;  // Of the offsets or the table.
};

enum class RowsFrom : uint8_t { matrix, offsets, table };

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

  RowsFrom rows_from() const {
    return patches == nullptr ? RowsFrom::matrix : patches->table == nullptr ? RowsFrom::offsets : RowsFrom::table;
  }
};

// Does the columns [begin, end), which start a panel and are one or more whole tiles.
using StripFunction = void (*)(const Strip* strip, int64_t begin, int64_t end);

struct TileKind {
  int rows;
  int columns;  // No more than Backend::tile_panels allows.
  Lookahead::At looks_at;
  RowsFrom rows_from;
};

}  // namespace pliant::matrix
