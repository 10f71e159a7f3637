#include <immintrin.h>

#include <algorithm>

#include "ops/matrix/portable/backend.h"
#include "ops/matrix/x64/backend.h"

namespace pliant::matrix {
namespace {

constexpr int64_t kLanes = 8;

// Copying this many rows into one panel before the next keeps both the reads and the writes in long runs.
constexpr int64_t kBlockRows = 16;

[[gnu::target("avx2")]] __m256i lanes_below(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// For adjacent columns.
[[gnu::target("avx2")]] void pack_rows(const Packing p, int64_t first, int64_t last) {
  for (int64_t block = 0; block < p.k; block += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, p.k - block);
    for (int64_t panel = first; panel < last; ++panel) {
      const int64_t width = p.width(panel);
      float* to = p.target(panel, block);
      const float* from = p.source(panel, block);
      if (width == kPanelWidth) {
        for (int64_t row = 0; row < rows; ++row, to += kPanelWidth, from += p.row_stride) {
          _mm256_storeu_ps(to, _mm256_loadu_ps(from));
          _mm256_storeu_ps(to + kLanes, _mm256_loadu_ps(from + kLanes));
        }
        continue;
      }
      const __m256i low = lanes_below(width), high = lanes_below(width - kLanes);
      for (int64_t row = 0; row < rows; ++row, to += kPanelWidth, from += p.row_stride) {
        _mm256_storeu_ps(to, _mm256_maskload_ps(from, low));
        _mm256_storeu_ps(to + kLanes, width > kLanes ? _mm256_maskload_ps(from + kLanes, high) : _mm256_setzero_ps());
      }
    }
  }
}

// For adjacent rows: transposes four rows of eight columns at a time. Gives the number of rows that it has done.
[[gnu::target("avx2")]] int64_t pack_columns(const Packing& p, int64_t panel) {
  const int64_t width = p.width(panel), rows = p.k - p.k % 4;
  for (int64_t half = 0; half < kPanelWidth; half += kLanes) {
    // Columns past the end read the last one, and are then cleared.
    const float* from[kLanes];
    for (int64_t j = 0; j < kLanes; ++j) from[j] = p.source(panel, 0) + std::min(half + j, width - 1) * p.column_stride;
    const __m256 keep = _mm256_castsi256_ps(lanes_below(width - half));
    float* to = p.target(panel, 0) + half;
    for (int64_t row = 0; row < rows; row += 4, to += 4 * kPanelWidth) {
      const __m256 c0 = _mm256_loadu2_m128(from[4] + row, from[0] + row);
      const __m256 c1 = _mm256_loadu2_m128(from[5] + row, from[1] + row);
      const __m256 c2 = _mm256_loadu2_m128(from[6] + row, from[2] + row);
      const __m256 c3 = _mm256_loadu2_m128(from[7] + row, from[3] + row);
      const __m256 early01 = _mm256_unpacklo_ps(c0, c1), late01 = _mm256_unpackhi_ps(c0, c1);
      const __m256 early23 = _mm256_unpacklo_ps(c2, c3), late23 = _mm256_unpackhi_ps(c2, c3);
      constexpr int kLowPairs = _MM_SHUFFLE(1, 0, 1, 0), kHighPairs = _MM_SHUFFLE(3, 2, 3, 2);
      _mm256_storeu_ps(to, _mm256_and_ps(keep, _mm256_shuffle_ps(early01, early23, kLowPairs)));
      _mm256_storeu_ps(to + kPanelWidth, _mm256_and_ps(keep, _mm256_shuffle_ps(early01, early23, kHighPairs)));
      _mm256_storeu_ps(to + 2 * kPanelWidth, _mm256_and_ps(keep, _mm256_shuffle_ps(late01, late23, kLowPairs)));
      _mm256_storeu_ps(to + 3 * kPanelWidth, _mm256_and_ps(keep, _mm256_shuffle_ps(late01, late23, kHighPairs)));
    }
  }
  return rows;
}

}  // namespace

void pack_avx2(const Packing& p, int64_t first, int64_t last) {
  if (first == last) return;
  if (p.column_stride == 1) return pack_rows(p, first, last);
  for (int64_t panel = first; panel < last; ++panel)
    pack_strided(p, panel, p.row_stride == 1 ? pack_columns(p, panel) : 0);
}

}  // namespace pliant::matrix
