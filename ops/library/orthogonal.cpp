// Orthogonal factors, in f64. Both kernels work on vectors that are the rows of their matrices.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/library/families.h"

namespace pliant::library {
namespace {

double dot_product(const double* x, const double* y, int64_t length) {
  double total = 0;
#pragma omp simd reduction(+ : total) simdlen(8)
  for (int64_t i = 0; i < length; ++i) total += x[i] * y[i];
  return total;
}

void set_identity(double* rows, int64_t count, int64_t length) {
  std::fill_n(rows, count * length, 0.0);
  for (int64_t i = 0; i < std::min(count, length); ++i) rows[i * length + i] = 1;
}

// Makes x into Householder's vector, whose leading 1 gives its place to what x is reflected to. Gives its scale.
double make_reflector(double* x, int64_t length) {
  if (std::all_of(x + 1, x + length, [](double item) { return item == 0; })) return 0;
  double norm = std::sqrt(dot_product(x, x, length));
  // Far from 1, the squares have overflowed or lost their digits.
  if (!(norm > 1e-140 && norm < 1e140))
    norm = std::accumulate(x, x + length, 0.0, [](double a, double b) { return std::hypot(a, b); });
  const double first = x[0], image = -std::copysign(norm, first);
  for (int64_t i = 1; i < length; ++i) x[i] /= first - image;
  x[0] = image;
  return (image - first) / image;
}

void reflect(double* x, const double* reflector, double scale, int64_t length) {
  const double amount = scale * (x[0] + dot_product(x + 1, reflector + 1, length - 1));
  x[0] -= amount;
#pragma omp simd
  for (int64_t i = 1; i < length; ++i) x[i] -= amount * reflector[i];
}

// The QR factors of matrices with n columns of m elements, with LAPACK's signs. `q` gets `kept` columns. Past the
// diagonal, `r` holds the reflectors, which have min(m, n) `scales`.
void qr_factor(double* q, double* r, double* scales, const double* columns, int64_t count, int64_t m, int64_t n,
               int64_t kept, const Stop& stop) {
  if (m == 0) return;
  const int64_t steps = std::min(m, n);
  std::copy_n(columns, count * n * m, r);
  for (int64_t matrix = 0; matrix < count; ++matrix, q += kept * m, r += n * m, scales += steps) {
    for (int64_t k = 0; k < steps; ++k) {
      stop.check();
      scales[k] = make_reflector(r + k * m + k, m - k);
      for (int64_t j = k + 1; j < n; ++j) reflect(r + j * m + k, r + k * m + k, scales[k], m - k);
    }
    set_identity(q, kept, m);
    for (int64_t j = 0; j < kept; ++j) {
      stop.check();
      for (int64_t k = std::min(j, steps - 1); k >= 0; --k) reflect(q + j * m + k, r + k * m + k, scales[k], m - k);
    }
  }
}

void rotate_pair(double* x, double* y, int64_t length, double cosine, double sine) {
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) {
    const double first = x[i], second = y[i];
    x[i] = cosine * first - sine * second;
    y[i] = sine * first + cosine * second;
  }
}

// Makes each pair of rows orthogonal in turn, and says whether any was not.
bool sweep_pairs(double* rows, double* rotation, int64_t n, int64_t length, const Stop& stop) {
  constexpr double kNegligibleSquare = 1e-120;
  const double tolerance = std::numeric_limits<double>::epsilon() * std::sqrt(static_cast<double>(length));
  bool has_turned = false;
  for (int64_t i = 0; i < n; ++i) {
    stop.check();
    double* x = rows + i * length;
    double xx = dot_product(x, x, length);
    for (int64_t j = i + 1; j < n; ++j) {
      double* y = rows + j * length;
      const double yy = dot_product(y, y, length), xy = dot_product(x, y, length);
      if (std::min(xx, yy) < kNegligibleSquare || !(std::abs(xy) > tolerance * std::sqrt(xx * yy))) continue;
      const double ratio = (yy - xx) / (2 * xy);
      const double tangent = std::copysign(1.0, ratio) / (std::abs(ratio) + std::sqrt(1 + ratio * ratio));
      const double cosine = 1 / std::sqrt(1 + tangent * tangent);
      rotate_pair(x, y, length, cosine, cosine * tangent);
      rotate_pair(rotation + i * n, rotation + j * n, n, cosine, cosine * tangent);
      xx = tangent * xy < xx / 2 ? xx - tangent * xy : dot_product(x, x, length);  // Unless that would cancel.
      has_turned = true;
    }
  }
  return has_turned;
}

// One-sided Jacobi: rotated = rotations * rows has orthogonal rows. The largest element should be near 1.
void orthogonalize_rows(double* rotated, double* rotations, const double* rows, int64_t count, int64_t n,
                        int64_t length, const Stop& stop) {
  constexpr int kMostSweeps = 60;  // About ten are needed.
  if (n == 0) return;
  std::copy_n(rows, count * n * length, rotated);
  for (int64_t matrix = 0; matrix < count; ++matrix, rotated += n * length, rotations += n * n) {
    set_identity(rotations, n, n);
    for (int sweep = 0; sweep < kMostSweeps; ++sweep)
      if (!sweep_pairs(rotated, rotations, n, length, stop)) break;
  }
}

}  // namespace

std::vector<LibraryKernel> orthogonal_kernels() {
  return {kernel<qr_factor>("qr_factor"), kernel<orthogonalize_rows>("orthogonalize_rows")};
}

}  // namespace pliant::library
