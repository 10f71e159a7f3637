#pragma once

#include "ops/matrix/routines/lanes.h"
#include "ops/matrix/tiles/routines.h"

// Matmuls of so few rows that packing the other operand would take longer than multiplying by it.
namespace pliant::matrix {

inline constexpr int kUnpackedRows = 3;

template <typename L, int kRows, int kVectors>
void tile_by_rows(const UnpackedMatmul& m, int64_t row, int64_t column) {
  typename L::Vector sums[kRows * kVectors] = {};
  const float *a = m.a + row * m.a_stride, *b = m.b + column;
  for (int64_t k = 0; k < m.depth; ++k) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] =
          L::scaled_plus(a[i % kRows * m.a_stride + k], L::load(b + k * m.b_stride + i / kRows * L::kCount), sums[i]);
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i)
    L::store(m.c + (row + i % kRows) * m.c_stride + column + i / kRows * L::kCount, sums[i]);
}

template <typename Isa>
void multiply_by_rows(const UnpackedMatmul& m) {
  for (int64_t row = 0; row < m.rows; row += kUnpackedRows) {
    with_count<kUnpackedRows>(m.rows - row < kUnpackedRows ? m.rows - row : kUnpackedRows, [&]<int kRows>() {
      cover_columns<Lanes<Isa>, kRows == 1 ? 8 : 4>(m.columns, [&]<typename L, int kVectors>(int64_t column) {
        tile_by_rows<L, kRows, kVectors>(m, row, column);
      });
    });
  }
}

// Four columns at a time, of which those past the end repeat the last.
template <typename L, int kRows>
void strip_by_columns(const UnpackedMatmul m, int64_t row) {
  constexpr int kColumns = 4;
  const float* a = m.a + row * m.a_stride;
  const int64_t whole = m.depth / L::kCount * L::kCount;
  for (int64_t column = 0; column < m.columns; column += kColumns) {
    const int64_t count = m.columns - column < kColumns ? m.columns - column : kColumns;
    const float* b[kColumns];
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j) b[j] = m.b + (column + (j < count ? j : count - 1)) * m.b_stride;
    typename L::Vector sums[kRows * kColumns] = {};
    for (int64_t k = 0; k < whole; k += L::kCount) {
#pragma GCC unroll 16
      for (int j = 0; j < kColumns; ++j) {
#pragma GCC unroll 16
        for (int i = 0; i < kRows; ++i)
          sums[i * kColumns + j] = L::fma(L::load(a + i * m.a_stride + k), L::load(b[j] + k), sums[i * kColumns + j]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) {
      Floats<4> totals = totals_of_four<L>(sums + i * kColumns);
      for (int64_t k = whole; L::kCount == 4 && k < m.depth; ++k)
        totals += a[i * m.a_stride + k] * Floats<4>{b[0][k], b[1][k], b[2][k], b[3][k]};
      float* c = m.c + (row + i) * m.c_stride + column;
      if (count == kColumns) {
        L::Four::store(c, totals);
      } else {
        for (int j = 0; j < count; ++j) c[j] = totals[j];
      }
    }
  }
}

template <typename L>
void multiply_by_columns(const UnpackedMatmul& m) {
  if constexpr (L::kCount > 4) {
    if (m.depth % L::kCount != 0) return multiply_by_columns<typename L::Narrower>(m);
  }
  for (int64_t row = 0; row < m.rows; row += kUnpackedRows)
    with_count<kUnpackedRows>(m.rows - row < kUnpackedRows ? m.rows - row : kUnpackedRows,
                              [&]<int kRows>() { strip_by_columns<L, kRows>(m, row); });
}

}  // namespace pliant::matrix
