// LU and Cholesky factors, and triangular systems. Each halves its matrix, which leaves nearly all the work to one
// product. Matrices are row-major, and `item_bytes` tells f32 from f64.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "ops/library/families.h"
#include "ops/matrix/families.h"

namespace pliant::matrix {
namespace {

using library::kernel;
using library::Setting;

constexpr int64_t kSmallestBlock = 4;

template <typename T>
void subtract_product(Corner<T> c, Corner<const T> a, Corner<const T> b, int64_t rows, int64_t columns, int64_t depth,
                      const Setting& setting) {
  constexpr int64_t kMostRows = 128, kMostDepth = 128;  // So that both factors stay in cache.
  const UpdateBackend& backend = static_cast<const Backends*>(setting.state)->updates;
  for (int64_t row = 0; row < rows; row += kMostRows) {
    for (int64_t k = 0; k < depth; k += kMostDepth) {
      setting.stop.check();
      const ProductUpdate<T> part{c.from(row, 0), a.from(row, k),
                                  b.from(k, 0),   std::min(rows - row, kMostRows),
                                  columns,        std::min(depth - k, kMostDepth)};
      if constexpr (std::is_same_v<T, float>)
        backend.floats(part);
      else
        backend.doubles(part);
    }
  }
}

template <typename T>
void divide_row(T* row, int64_t length, T divisor) {
  typename VectorOf<T, 16>::Type part;
  constexpr int64_t kLanes = sizeof part / sizeof(T);
  int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) {
    std::memcpy(&part, row + at, sizeof part);
    part /= divisor;
    std::memcpy(row + at, &part, sizeof part);
  }
  for (; at < length; ++at) row[at] /= divisor;
}

// Where to split `size` rows, so that the parts are whole vectors as far as can be.
int64_t first_half(int64_t size) { return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size - 1))); }

// x = inverse(lower) * x
template <typename T>
void substitute(Corner<const T> lower, Corner<T> x, int64_t n, int64_t columns, bool has_unit_diagonal,
                const Setting& setting) {
  if (n <= kSmallestBlock) {
    for (int64_t row = 0; row < n; ++row) {
      if (row > 0) subtract_product(x.from(row, 0), lower.from(row, 0), x.read_only(), 1, columns, row, setting);
      if (!has_unit_diagonal) divide_row(&x(row, 0), columns, lower(row, row));
    }
    return;
  }
  const int64_t half = first_half(n);
  substitute(lower, x, half, columns, has_unit_diagonal, setting);
  subtract_product(x.from(half, 0), lower.from(half, 0), x.read_only(), n - half, columns, half, setting);
  substitute(lower.from(half, half), x.from(half, 0), n - half, columns, has_unit_diagonal, setting);
}

// Gaussian elimination of the columns in [begin, end), with partial pivoting. As in LAPACK, it goes on past a zero.
template <typename T>
void factor_columns(Corner<T> a, int32_t* pivots, int64_t n, int64_t begin, int64_t end, const Setting& setting) {
  if (end - begin > kSmallestBlock) {
    const int64_t half = first_half(end - begin), middle = begin + half;
    factor_columns(a, pivots, n, begin, middle, setting);
    substitute(a.from(begin, begin).read_only(), a.from(begin, middle), half, end - middle, true, setting);
    subtract_product(a.from(middle, middle), a.from(middle, begin).read_only(), a.from(begin, middle).read_only(),
                     n - middle, end - middle, half, setting);
    return factor_columns(a, pivots, n, middle, end, setting);
  }
  for (int64_t column = begin; column < end; ++column) {
    int64_t best = column;
    T largest = std::abs(a(column, column));
    for (int64_t row = column + 1; row < n; ++row)
      if (const T size = std::abs(a(row, column)); size > largest || std::isnan(size)) best = row, largest = size;
    pivots[column] = static_cast<int32_t>(best + 1);
    if (best != column) std::swap_ranges(&a(best, 0), &a(best, 0) + n, &a(column, 0));
    if (largest == 0) continue;
    const T pivot = a(column, column);
    for (int64_t row = column + 1; row < n; ++row) {
      const T factor = a(row, column) /= pivot;
      for (int64_t i = column + 1; i < end; ++i) a(row, i) -= factor * a(column, i);
    }
  }
}

// Makes the upper triangle U, where transpose(U) * U = a. Gives 0, or the order of the first minor that is not
// positive.
template <typename T>
int64_t factor_symmetric(Corner<T> a, int64_t n, const Setting& setting) {
  if (n == 1) {
    if (!(a(0, 0) > 0)) return 1;
    a(0, 0) = std::sqrt(a(0, 0));
    return 0;
  }
  const int64_t half = n > kSmallestBlock ? first_half(n) : 1, rest = n - half;
  if (const int64_t failure = factor_symmetric(a, half, setting)) return failure;
  const Corner<T> side = a.from(0, half);
  substitute(a.transposed(), side, half, rest, false, setting);
  subtract_product(a.from(half, half), side.transposed(), side.read_only(), rest, rest, half, setting);
  const int64_t failure = factor_symmetric(a.from(half, half), rest, setting);
  return failure == 0 ? 0 : half + failure;
}

// Copies `count` items of `given` to `result`, and has `work` go on with those in their own type.
void on_copy(void* result, const void* given, int64_t count, int64_t item_bytes, const auto& work) {
  const auto run = [&]<typename T>(T* items) {
    std::copy_n(static_cast<const T*>(given), count, items);
    work(items);
  };
  if (item_bytes == sizeof(float)) return run(static_cast<float*>(result));
  run(static_cast<double*>(result));
}

// `pivots` are LAPACK's. Row i of the factors comes from row order[i] of the matrix.
void lu_factor(void* factors, int32_t* pivots, int64_t* order, const void* matrices, int64_t count, int64_t n,
               int64_t item_bytes, const Setting& setting) {
  if (n == 0) return;
  on_copy(factors, matrices, count * n * n, item_bytes, [&]<typename T>(T* all) {
    for (int64_t i = 0; i < count; ++i, pivots += n, order += n) {
      factor_columns(Corner<T>{all + i * n * n, n}, pivots, n, 0, n, setting);
      std::iota(order, order + n, 0);
      for (int64_t row = 0; row < n; ++row) std::swap(order[row], order[pivots[row] - 1]);
    }
  });
}

// Only the upper triangles count, of the matrices and of the factors.
void cholesky_factor(void* factors, int32_t* failures, const void* matrices, int64_t count, int64_t n,
                     int64_t item_bytes, const Setting& setting) {
  on_copy(factors, matrices, count * n * n, item_bytes, [&]<typename T>(T* all) {
    for (int64_t i = 0; i < count; ++i)
      failures[i] = n == 0 ? 0 : static_cast<int32_t>(factor_symmetric(Corner<T>{all + i * n * n, n}, n, setting));
  });
}

void triangular_solve(void* solutions, const void* matrices, const void* sides, int64_t count, int64_t n,
                      int64_t columns, int64_t is_upper, int64_t has_unit_diagonal, int64_t item_bytes,
                      const Setting& setting) {
  if (n == 0 || columns == 0) return;
  on_copy(solutions, sides, count * n * columns, item_bytes, [&]<typename T>(T* all) {
    for (int64_t i = 0; i < count; ++i) {
      Corner<const T> a{static_cast<const T*>(matrices) + i * n * n, n};
      Corner<T> x{all + i * n * columns, columns};
      // Read backwards, an upper triangle is a lower one.
      if (is_upper) a = {&a(n - 1, n - 1), -n, -1}, x = {&x(n - 1, 0), -columns};
      substitute(a, x, n, columns, has_unit_diagonal != 0, setting);
    }
  });
}

}  // namespace

std::vector<LibraryKernel> elimination_kernels() {
  std::vector kernels{kernel<lu_factor>("lu_factor"), kernel<cholesky_factor>("cholesky_factor"),
                      kernel<triangular_solve>("triangular_solve")};
  for (LibraryKernel& each : kernels) each.state_for = all_backends_for;
  return kernels;
}

}  // namespace pliant::matrix
