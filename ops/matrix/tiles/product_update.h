#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

// c -= a * b on matrices where they lie, which is nearly all the work of elimination. Each backend compiles these
// templates for its own vectors.
namespace pliant::matrix {

// The first element of a matrix, and its strides. Only a left factor may have another `column_step` than 1.
template <typename T>
struct Corner {
  T* first;
  int64_t row_step;
  int64_t column_step = 1;

  T& operator()(int64_t row, int64_t column) const { return first[row * row_step + column * column_step]; }
  Corner from(int64_t row, int64_t column) const { return {&(*this)(row, column), row_step, column_step}; }
  Corner<const T> read_only() const { return {first, row_step, column_step}; }
  Corner<const T> transposed() const { return {first, column_step, row_step}; }
};

template <typename T>
struct ProductUpdate {
  Corner<T> c;
  Corner<const T> a;
  Corner<const T> b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

struct UpdateBackend {
  void (*floats)(const ProductUpdate<float>&);
  void (*doubles)(const ProductUpdate<double>&);
};

template <typename T, int kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

// As much of c as fits in registers.
template <int kRows, int kVectors, typename Vector, typename T>
[[gnu::always_inline]] inline void update_tile(const ProductUpdate<T>& u, int64_t row, int64_t column) {
  constexpr int kLanes = static_cast<int>(sizeof(Vector)) / static_cast<int>(sizeof(T));
  const auto place = [&](int i) { return &u.c(row + i / kVectors, 0) + column + i % kVectors * kLanes; };
  Vector totals[kRows * kVectors], terms[kVectors];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i) std::memcpy(&totals[i], place(i), sizeof(Vector));
  for (int64_t k = 0; k < u.depth; ++k) {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) std::memcpy(&terms[i], &u.b(k, 0) + column + i * kLanes, sizeof(Vector));
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) totals[i] -= u.a(row + i / kVectors, k) * terms[i % kVectors];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i) std::memcpy(place(i), &totals[i], sizeof(Vector));
}

// The columns from `column` on, in ever narrower strips.
template <int kBytes, int kVectors, typename T>
[[gnu::always_inline]] inline void update_columns(const ProductUpdate<T>& u, int64_t column = 0) {
  constexpr int kRows = 4, kNarrowest = 16;
  constexpr bool kIsScalar = kBytes < kNarrowest;
  using Vector = std::conditional_t<kIsScalar, T, typename VectorOf<T, kBytes>::Type>;
  constexpr int64_t kWidth = kIsScalar ? 1 : kVectors * kBytes / sizeof(T);
  for (; column + kWidth <= u.columns; column += kWidth) {
    int64_t row = 0;
    for (; row + kRows <= u.rows; row += kRows) update_tile<kRows, kVectors, Vector>(u, row, column);
    for (; row < u.rows; ++row) update_tile<1, kVectors, Vector>(u, row, column);
  }
  if constexpr (kVectors > 1)
    update_columns<kBytes, kVectors / 2>(u, column);
  else if constexpr (!kIsScalar)
    update_columns<kBytes / 2, 1>(u, column);
}

}  // namespace pliant::matrix
