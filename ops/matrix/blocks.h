#pragma once

#include <algorithm>

#include "ops/matrix/shares.h"
#include "ops/matrix/tiles/backend.h"
#include "vm/core/made_once.h"
#include "vm/platform/cache_size.h"

// How products are cut into blocks for the caches, and blocks into strips.
namespace pliant::matrix {

inline constexpr int64_t kFloat = sizeof(float);
inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kFirstLevelElements = (32 << 10) / kFloat;

// With this much of k, a tile's rows of `a` stay in the first-level cache while panels stream past them.
inline constexpr int64_t kBlockDepth = 768;
// A sum that has grown large loses the low bits of each new term, so a deeper matmul adds its terms in parts.
inline constexpr int64_t kMostTermsInOrder = 4096;
// With this many rows, a block of `a` stays in the last-level cache while it meets every block of panels.
inline constexpr int64_t kBlockRows = 128 * kMaxTileRows;

// The elements in a block of panels, which stays in the second-level cache while rows pass it.
inline int64_t half_of_second_level() {
  return std::clamp<int64_t>(second_level_cache_size(), 256 << 10, 2 << 20) / 2 / kFloat;
}
inline int64_t block_elements() { return made_once<half_of_second_level>(); }

struct Span {
  int64_t size() const { return end - begin; }
  bool holds(int64_t position) const { return position >= begin && position < end; }

  int64_t begin;
  int64_t end;
};

// The size of the fewest even blocks of about `limit` or less that cover `size`, as a multiple of `unit`.
inline int64_t even_block(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : ceil_div(ceil_div(size, ceil_div(size, limit)), unit) * unit;
}

// The columns in a block of panels. If there are several blocks, the cache also holds the one that is on its way.
inline int64_t block_width(const Backend& backend, int64_t rows, int64_t columns, int64_t depth) {
  const int64_t tile = backend.tile_panels(kMaxTileRows) * kPanelWidth;
  const int64_t widest =
      columns * depth <= block_elements() ? columns : even_block(columns, block_elements() / 2 / depth, tile);
  if (backend.terms == Terms::floats) return widest;
  // A few rows of bytes soon finish a block, so the wait for the first one counts. Small blocks keep it short.
  return std::min(widest, ceil_div(std::max(kFirstLevelElements / depth, rows), tile) * tile);
}

// Threads that take panels each keep their own weights in cache. Threads that take rows keep the results that the
// kernels around this one give them too, which is better if there are many, and the weights fit any one cache.
inline bool splits_by_panel(int64_t m, int64_t n, int64_t k) {
  const int64_t panels = ceil_div(n, kPanelWidth);
  if (m >= 8 * kMaxTileRows && n * k <= block_elements()) return false;
  return panels * kMaxTileRows >= m || (n >= m && panels >= 16);
}

// The part of `units` equal pieces of work that belongs to `shares`.
inline Span share_of(Span shares, int64_t units) {
  return {first_unit(shares.begin, units), first_unit(shares.end, units)};
}

inline Span columns_of_panels(Span panels, int64_t n) {
  return {panels.begin * kPanelWidth, std::min(panels.end * kPanelWidth, n)};
}

// A matmul as units of work for threads, which are its panels or its rows.
class Split {
 public:
  Split(int64_t m, int64_t n, int64_t k) : m_(m), n_(n), by_panel_(splits_by_panel(m, n, k)) {}

  int64_t units() const { return by_panel_ ? ceil_div(n_, kPanelWidth) : m_; }
  Span rows(Span units) const { return by_panel_ ? Span{0, m_} : units; }
  Span columns(Span units) const { return by_panel_ ? columns_of_panels(units, n_) : Span{0, n_}; }

 private:
  int64_t m_, n_;
  bool by_panel_;
};

// Narrows all the rows and columns of a matmul to the part that belongs to `shares`.
inline void take_shares(Span shares, int64_t k, Span& rows, Span& columns) {
  if (shares.size() == kShares) return;
  const Split split(rows.end, columns.end, k);
  const Span units = share_of(shares, split.units());
  rows = split.rows(units);
  columns = split.columns(units);
}

inline void skip_rows(Strip& strip, int64_t rows) {
  strip.c += rows * strip.c_row_stride;
  strip.a += rows * strip.a_row_stride;
  if (strip.addend != nullptr) strip.addend += rows * strip.addend_row_stride;
}

// The last two strips share their rows evenly, so that neither has too few sums to keep the processor busy.
inline int64_t strip_height(int64_t rows_left) {
  return rows_left <= kMaxTileRows ? rows_left : std::min(kMaxTileRows, (rows_left + 1) / 2);
}

inline uintptr_t address_of(const float* base, int64_t offset) {
  return reinterpret_cast<uintptr_t>(base) + offset * kFloat;
}

// For strips of `rows` rows in all to fetch, a slice each, the panels that are `distance` elements after theirs.
inline Lookahead panels_ahead(const Strip& strip, int64_t distance, int64_t rows) {
  return {.at = Lookahead::At::panels,
          .address = address_of(strip.packed, distance),
          .column_bytes = strip.panel_stride / kPanelWidth * kFloat,
          .step_bytes = std::min(kCacheLine, ceil_div(kUnroll * kPanelWidth * kFloat * kMaxTileRows, rows))};
}

// Up to kMaxTileRows rows.
inline void multiply_strip(const Backend& backend, const Strip& strip, int64_t rows, Span columns,
                           int64_t max_panels = kMaxTilePanels) {
  const auto run_tiles = [&](int64_t width, int64_t end) {
    const TileKind kind{static_cast<int>(rows), static_cast<int>(width),
                        strip.lookahead ? strip.lookahead->at : Lookahead::At::nothing, strip.rows_from()};
    if (columns.begin < end) backend.strip(kind)(&strip, columns.begin, end);
    columns.begin = end;
  };
  const int64_t width = std::min(max_panels, backend.tile_panels(rows)) * kPanelWidth;
  if (columns.size() > width) {
    const int64_t rest = columns.size() % width;
    // A narrow last tile would wait on its few sums, so it and its neighbour share their columns evenly.
    const bool share = rest > 0 && rest + kPanelWidth <= width / 2;
    run_tiles(width, columns.end - rest - (share ? width : 0));
    if (share) {
      const int64_t half = ceil_div(columns.size(), 2 * kPanelWidth) * kPanelWidth;
      run_tiles(half, columns.begin + half);
    }
  }
  run_tiles(columns.size(), columns.end);
}

}  // namespace pliant::matrix
