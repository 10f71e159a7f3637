#include "ops/matrix/paired_bytes.h"

#include <array>
#include <cstring>

#include "ops/matrix/tiles/product_update.h"

namespace pliant::matrix {
namespace {

// The rows that meet one copy of a panel stay in the second-level cache for the next.
constexpr int64_t kPairedRows = 24 * kMaxTileRows;

void pair_words(const float* panel, int64_t k, float* to) {
  using Words = VectorOf<uint32_t, 16>::Type;
  for (int64_t row = 0; row < k;) {
    const bool has_second = row < k - k % kUnroll;
    for (int64_t column = 0; column < kPanelWidth; column += 4, to += 8) {
      Words first, second{};
      std::memcpy(&first, panel + row * kPanelWidth + column, sizeof(Words));
      if (has_second) std::memcpy(&second, panel + (row + 1) * kPanelWidth + column, sizeof(Words));
      const Words low = __builtin_shufflevector(first, second, 0, 4, 1, 5);
      const Words high = __builtin_shufflevector(first, second, 2, 6, 3, 7);
      std::memcpy(to, &low, sizeof(Words));
      std::memcpy(to + 4, &high, sizeof(Words));
    }
    row += has_second ? 2 : 1;
  }
}

}  // namespace

void multiply_paired_bytes(const Backend& paired, const Strip& block, int64_t rows, Span columns) {
  alignas(kCacheLine) std::array<float, (kBlockDepth + kUnroll) * kPanelWidth> words;
  const int64_t height = even_block(rows, kPairedRows, kMaxTileRows);
  for (int64_t first = 0; first < rows; first += height) {
    for (int64_t column = columns.begin; column < columns.end; column += kPanelWidth) {
      pair_words(block.packed + column / kPanelWidth * block.panel_stride, block.k, words.data());
      for (int64_t row = first, end = std::min(first + height, rows); row < end; row += kMaxTileRows) {
        Strip strip = block;
        strip.packed = words.data();
        strip.c += column;
        if (strip.addend != nullptr) strip.addend += column;
        skip_rows(strip, row);
        multiply_strip(paired, strip, std::min(kMaxTileRows, end - row),
                       {0, std::min(kPanelWidth, columns.end - column)});
      }
    }
  }
}

}  // namespace pliant::matrix
