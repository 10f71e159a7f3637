#pragma once

#include <cstddef>

#include "ops/matrix/tiles/cached_code.h"
#include "ops/matrix/tiles/narrow_format.h"
#include "ops/matrix/tiles/strip.h"

namespace pliant::matrix {

inline constexpr int64_t kNarrowPanels = 4, kNarrowColumns = kNarrowPanels * kPanelWidth;
inline constexpr int64_t kWordRowBytes = kPanelWidth * 4;

// A row that is rounded to int8 has this before the codes of each block.
struct ByteBlockHead {
  float scale;
  float sum;  // Of the codes.
};

// Some blocks of k of a few whole panels. Halves count as one block of any length.
struct NarrowTile {
  // The scales and zeros of the block at hand, for each column. The caller sets the zeros if the format has none.
  alignas(64) float scales[kNarrowColumns];
  alignas(64) float zeros[kNarrowColumns];

  float* c;
  const void* a;
  const std::byte* packed;
  int64_t c_stride;  // These two count 4 bytes each, from row to row.
  int64_t a_stride;
  int64_t panel_bytes;
  int64_t at;       // The first block's place in a panel, in bytes.
  int64_t zero_at;  // That of its zero in the first column.
  int64_t blocks;   // At least 1, like `steps`.
  int64_t steps;    // Of a block: its rows of words, or of halves.
  // Memory that later tiles will read, and how far the prefetching of it moves on in each step. Any address will do.
  uintptr_t ahead;
  int64_t ahead_step;
};

inline constexpr int64_t kShortNibbleBlock = 32;

enum class NarrowJob : uint8_t {
  // Writes the weights as packed f32 panels, `c_stride` apart.
  expand,
  // c += a * weights, with one fused multiply-add per k, in order: the same values as with the expanded weights.
  multiply,
  // For rows that are rounded to int8. For each block in order, c += (sum * weight scale) * row scale, where the sum is
  // exact and the last two operations are fused.
  multiply_bytes,
  // The same for 4-bit blocks of at most kShortNibbleBlock, whose sums fit 16 bits in pairs of lanes.
  multiply_short_nibbles,
};

struct NarrowKind {
  NarrowJob job;
  WeightType type;
  bool has_zeros;
  int rows;  // 1 for `expand`.
  int panels;

  bool has_byte_rows() const { return job == NarrowJob::multiply_bytes || job == NarrowJob::multiply_short_nibbles; }
};

using NarrowFunction = void (*)(NarrowTile* tile, NarrowKind kind);
using NarrowCache = CachedCode<NarrowFunction>[4][4][2][kMaxTileRows][kNarrowPanels];

// All that the matmul of narrow weights needs from one family of CPUs.
struct NarrowBackend {
  NarrowFunction tile(NarrowKind kind) const {
    auto& by_size = (*cache)[static_cast<int>(kind.job)][static_cast<int>(kind.type)][kind.has_zeros];
    return by_size[kind.rows - 1][kind.panels - 1].get([&] { return make_tile(kind); });
  }

  int64_t most_rows;
  int64_t panels_by_rows[kMaxTileRows];
  Code<NarrowFunction> (*make_tile)(NarrowKind kind);
  NarrowCache* cache;
  // Writes the ByteBlockHead and the codes for `count` floats, a multiple of kBlockGranule.
  void (*round_block)(const float* from, int64_t count, std::byte* to);
  // With more rows, turning each half into a float once, in memory, beats doing so for each strip of rows.
  int64_t most_rows_over_halves = 24;
};

// The largest code is 127, whatever the sign. A block that is too small to divide by is all zeros.
inline float byte_scale(float largest) { return largest / 127; }
inline float inverse_byte_scale(float largest) { return largest > 0x1p-100F ? 127 / largest : 0; }

}  // namespace pliant::matrix
