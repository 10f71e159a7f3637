#include "ops/matrix/portable/backend.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

namespace pliant::matrix {
namespace {

// The bytes of a row need not be aligned.
float plus_bytes(float sum, const float* a, const float* b) {
  std::array<uint8_t, 4> left;
  std::array<int8_t, 4> right;
  std::memcpy(left.data(), static_cast<const void*>(a), left.size());
  std::memcpy(right.data(), static_cast<const void*>(b), right.size());
  return std::bit_cast<float>(std::bit_cast<uint32_t>(sum) +
                              std::inner_product(left.begin(), left.end(), right.begin(), 0));
}

template <Terms kTerms>
void multiply_portable(const Strip& strip, int64_t rows, int64_t begin, int64_t end) {
  const Patches* patches = strip.patches;
  const int64_t pieces = patches == nullptr ? 1
                         : patches->table == nullptr
                             ? static_cast<const int64_t*>(patches->end) - patches->offsets
                             : (static_cast<const float* const*>(patches->end) - patches->table) / kMaxTileRows;
  for (int64_t row = 0; row < rows; ++row) {
    const auto start_of = [&](int64_t piece) {
      return patches == nullptr          ? strip.a + row * strip.a_row_stride
             : patches->table == nullptr ? patches->rows[row] + patches->offsets[piece]
                                         : patches->table[piece * kMaxTileRows + row] + patches->shift;
    };
    for (int64_t column = begin; column < end; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, end - column);
      const float* b = strip.packed + column / kPanelWidth * strip.panel_stride;
      float sums[kPanelWidth] = {};
      if (strip.addend != nullptr) std::copy_n(strip.addend + row * strip.addend_row_stride + column, width, sums);
      for (int64_t piece = 0; piece < pieces; ++piece) {
        const float* a = start_of(piece);
        for (int64_t k = 0; k < strip.k; ++k, b += kPanelWidth)
          for (int64_t j = 0; j < width; ++j)
            sums[j] = kTerms == Terms::floats ? std::fma(a[k], b[j], sums[j]) : plus_bytes(sums[j], a + k, b + j);
      }
      std::copy_n(sums, width, strip.c + row * strip.c_row_stride + column);
    }
  }
}

template <Terms kTerms, size_t... kRow>
constexpr auto strips_by_rows(std::index_sequence<kRow...>) {
  return std::array<StripFunction, sizeof...(kRow)>{[](const Strip* strip, int64_t begin, int64_t end) {
    multiply_portable<kTerms>(*strip, kRow + 1, begin, end);
  }...};
}

template <Terms kTerms>
Code<StripFunction> portable_strip(TileKind kind) {
  return {strips_by_rows<kTerms>(std::make_index_sequence<kMaxTileRows>())[kind.rows - 1]};
}

void pack_portable(const Packing& p, int64_t first, int64_t last) {
  for (int64_t panel = first; panel < last; ++panel) pack_strided(p, panel, 0);
}

}  // namespace

const Backends& portable_backends() {
  static constinit StripCache float_cache{}, integer_cache{};
  static constinit NarrowCache narrow_cache{};
  constexpr auto update = []<typename T>(const ProductUpdate<T>& u) { update_columns<16, 2>(ProductUpdate(u)); };
  static constexpr Backends kBackends{
      {{8, 8, 4, 4, 4, 4}, portable_strip<Terms::floats>, &float_cache, pack_portable},
      {{8, 8, 4, 4, 4, 4}, portable_strip<Terms::bytes>, &integer_cache, pack_portable, Terms::bytes},
      {2, {4, 4}, portable_narrow_tile, &narrow_cache, round_block_portable},
      {update, update},
      &kPortableRoutines};
  return kBackends;
}

void pack_strided(const Packing& p, int64_t panel, int64_t first_row) {
  const int64_t width = p.width(panel);
  for (int64_t row = first_row; row < p.k; ++row) {
    float* to = p.target(panel, row);
    const float* from = p.source(panel, row);
    std::fill_n(to, kPanelWidth, 0.0F);
    for (int64_t j = 0; j < width; ++j) to[j] = from[j * p.column_stride];
  }
}

}  // namespace pliant::matrix
