// Determinants, in f64.
#include <algorithm>
#include <cmath>

#include "ops/library/families.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

double eliminate(std::vector<double>& a, int64_t n, const Stop& stop) {
  double product = 1;
  for (int64_t column = 0; column < n; ++column) {
    stop.check();
    int64_t best = column;
    for (int64_t row = column + 1; row < n; ++row)
      if (!(std::abs(a[row * n + column]) <= std::abs(a[best * n + column]))) best = row;
    if (best != column) std::swap_ranges(&a[best * n], &a[best * n] + n, &a[column * n]);
    const double pivot = a[column * n + column];
    if (pivot == 0) return 0;
    product *= best == column ? pivot : -pivot;
    for (int64_t row = column + 1; row < n; ++row) {
      const double factor = a[row * n + column] / pivot;
      for (int64_t i = column; i < n; ++i) a[row * n + i] -= factor * a[column * n + i];
    }
  }
  return product;
}

void determinant(double* results, const double* matrices, int64_t count, int64_t n, const Stop& stop) {
  for (int64_t i = 0; i < count; ++i) {
    KernelHost::require_scratch(n * n, sizeof(double));
    std::vector<double> copy(matrices + i * n * n, matrices + (i + 1) * n * n);
    results[i] = eliminate(copy, n, stop);
  }
}

}  // namespace

std::vector<LibraryKernel> numeric_kernels() { return {kernel<determinant>("determinant")}; }

}  // namespace pliant::library
