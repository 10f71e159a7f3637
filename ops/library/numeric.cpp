// Determinants and Fourier transforms, in f64.
#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "ops/library/families.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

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

// Without the recovery of infinities that makes the standard's product slow.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex turned_back(double half_turns) { return std::polar(1.0, -std::numbers::pi * half_turns); }

class PowerOfTwoTransform {
 public:
  explicit PowerOfTwoTransform(size_t size) : size_(size), twiddles_(size / 2) {
    for (size_t i = 0; i < size / 2; ++i) twiddles_[i] = turned_back(2 * double(i) / double(size));
  }

  void operator()(Complex* x) const {
    for (size_t i = 1, mirrored = 0; i < size_; ++i) {
      size_t bit = size_ / 2;
      for (; mirrored & bit; bit /= 2) mirrored ^= bit;
      if (mirrored ^= bit; i < mirrored) std::swap(x[i], x[mirrored]);
    }
    for (size_t half = 1, step = size_ / 2; half < size_; half *= 2, step /= 2) {
      for (Complex* block = x; block < x + size_; block += 2 * half) {
        for (size_t i = 0; i < half; ++i) {
          const Complex odd = times(block[half + i], twiddles_[i * step]);
          block[half + i] = block[i] - odd;
          block[i] += odd;
        }
      }
    }
  }

 private:
  size_t size_;
  Signal twiddles_;
};

// Bluestein's method: a transform of any length is a convolution with a chirp.
void transform_by_chirp(Complex* rows, int64_t count, size_t n) {
  const size_t size = std::bit_ceil(2 * n - 1);
  KernelHost::require_scratch(n + 2 * size + size / 2, sizeof(Complex));
  const PowerOfTwoTransform transform(size);
  Signal chirp(n), filter(size), work(size);
  for (size_t i = 0; i < n; ++i) {
    chirp[i] = turned_back(double(i * i % (2 * n)) / double(n));
    filter[i] = filter[(size - i) % size] = std::conj(chirp[i]) / double(size);
  }
  transform(filter.data());
  for (Complex* row = rows; row < rows + count * n; row += n) {
    for (size_t i = 0; i < size; ++i) work[i] = i < n ? times(row[i], chirp[i]) : 0;
    transform(work.data());
    for (size_t i = 0; i < size; ++i) work[i] = std::conj(times(work[i], filter[i]));
    transform(work.data());
    for (size_t i = 0; i < n; ++i) row[i] = times(std::conj(work[i]), chirp[i]);
  }
}

void fourier_transform(Complex* spectra, const Complex* signals, int64_t count, int64_t n) {
  if (count * n == 0) return;
  std::copy_n(signals, count * n, spectra);
  if (!std::has_single_bit(static_cast<size_t>(n))) return transform_by_chirp(spectra, count, n);
  KernelHost::require_scratch(n / 2, sizeof(Complex));
  const PowerOfTwoTransform transform(n);
  for (int64_t row = 0; row < count; ++row) transform(spectra + row * n);
}

}  // namespace

std::vector<LibraryKernel> numeric_kernels() {
  return {kernel<determinant>("determinant"), kernel<fourier_transform>("fourier_transform")};
}

}  // namespace pliant::library
