#include <arm_neon.h>

#include <cstring>

#include "ops/matrix/neon/neon.h"
#include "ops/matrix/portable/backend.h"

namespace pliant::matrix {
namespace {

// For a whole panel of adjacent rows: transposes four by four at a time. Gives the number of rows that it has done.
int64_t pack_columns(const Packing& p, int64_t panel) {
  const int64_t rows = p.k - p.k % 4;
  for (int64_t column = 0; column < kPanelWidth; column += 4) {
    const float* from = p.source(panel, 0) + column * p.column_stride;
    float* to = p.target(panel, 0) + column;
    for (int64_t row = 0; row < rows; row += 4, from += 4, to += 4 * kPanelWidth) {
      const float32x4x2_t even = vzipq_f32(vld1q_f32(from), vld1q_f32(from + 2 * p.column_stride));
      const float32x4x2_t odd = vzipq_f32(vld1q_f32(from + p.column_stride), vld1q_f32(from + 3 * p.column_stride));
      for (int64_t half = 0; half < 2; ++half) {
        vst1q_f32(to + 2 * half * kPanelWidth, vzip1q_f32(even.val[half], odd.val[half]));
        vst1q_f32(to + (2 * half + 1) * kPanelWidth, vzip2q_f32(even.val[half], odd.val[half]));
      }
    }
  }
  return rows;
}

}  // namespace

void pack_neon(const Packing& p, int64_t first, int64_t last) {
  for (int64_t panel = first; panel < last; ++panel) {
    const bool is_whole = p.width(panel) == kPanelWidth;
    if (is_whole && p.column_stride == 1) {
      for (int64_t row = 0; row < p.k; ++row)
        std::memcpy(p.target(panel, row), p.source(panel, row), kPanelWidth * sizeof(float));
    } else {
      pack_strided(p, panel, is_whole && p.row_stride == 1 ? pack_columns(p, panel) : 0);
    }
  }
}

}  // namespace pliant::matrix
