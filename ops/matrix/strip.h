#pragma once

#include <atomic>
#include <cstdint>

#include "ops/code_pages.h"
#include "ops/matrix/matrix_kernels.h"
#include "vm/program/kernel.h"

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

// The widest tile that leaves registers for the operands: 12 of 16 hold sums in AVX2, and up to 24 of 32 in AVX-512.
constexpr int64_t tile_panels(Isa isa, int64_t rows) {
  constexpr int64_t kAvx2[kMaxTileRows] = {6, 3, 2, 1, 1, 1};
  constexpr int64_t kAvx512[kMaxTileRows] = {8, 8, 4, 4, 4, 4};
  return (isa == Isa::avx2 ? kAvx2 : kAvx512)[rows - 1];
}

struct TileKind {
  int rows;
  int columns;  // No more than tile_panels allows.
  Lookahead::At looks_at;
  bool reads_patches;
};

// Machine code for each kind of tile, generated at first use and kept for the life of the process.
class StripCache {
 public:
  // `isa` is avx2 or avx512.
  static StripFunction get(Isa isa, TileKind kind) {
    Entry& entry = entries_[isa == Isa::avx512][kind.reads_patches][static_cast<int>(kind.looks_at)][kind.rows - 1]
                           [kind.columns - 1];
    const StripFunction function = entry.function.load(std::memory_order_acquire);
    return function != nullptr ? function : generate(entry, isa, kind);
  }

 private:
  struct Entry {
    std::atomic<StripFunction> function;
    const CodePages* pages;
  };

  static StripFunction generate(Entry& entry, Isa isa, TileKind kind);

  static inline Entry entries_[2][2][3][kMaxTileRows][kMaxTilePanels * kPanelWidth];
};

}  // namespace pliant::matrix
