#include <cmath>

#include "ops/matrix/blocks.h"

namespace pliant::matrix {

void multiply_portable(const Strip& strip, int64_t rows, Span columns) {
  static constexpr int64_t kOnePiece[] = {0};
  const std::span<const int64_t> pieces = strip.patches ? std::span(strip.patches->offsets, strip.patches->offsets_end)
                                                        : std::span<const int64_t>(kOnePiece);
  for (int64_t row = 0; row < rows; ++row) {
    const float* a = strip.patches ? strip.patches->rows[row] : strip.a + row * strip.a_row_stride;
    for (int64_t column = columns.begin; column < columns.end; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, columns.end - column);
      const float* b = strip.packed + column / kPanelWidth * strip.panel_stride;
      float sums[kPanelWidth] = {};
      if (strip.addend != nullptr) std::copy_n(strip.addend + row * strip.addend_row_stride + column, width, sums);
      for (const int64_t offset : pieces)
        for (int64_t k = 0; k < strip.k; ++k, b += kPanelWidth)
          for (int64_t j = 0; j < width; ++j) sums[j] = std::fma(a[offset + k], b[j], sums[j]);
      std::copy_n(sums, width, strip.c + row * strip.c_row_stride + column);
    }
  }
}

}  // namespace pliant::matrix
