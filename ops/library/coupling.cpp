// Probabilities of classes from those of pairs, by the second method of Wu, Lin and Weng (2004). It looks for the p of
// sum 1 that makes p'Qp least. The start and the rule for stopping are LIBSVM's, since results depend on both.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/library/families.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

constexpr int kMostCouplingSweeps = 100;
constexpr float kCouplingTolerance = 0.005F;

// `wins` has, for each class and each later one, the probability of the first.
void fill_coupling_matrix(std::span<float> q, const float* wins, int64_t n) {
  std::ranges::fill(q, 0);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = i + 1; j < n; ++j) {
      const float win = *wins++, loss = 1 - win;
      q[i * n + i] += loss * loss;
      q[j * n + j] += win * win;
      q[i * n + j] = q[j * n + i] = -win * loss;
    }
  }
}

// Improves each probability in turn, unless all are good enough. Gives whether it did.
bool sweep_classes(float* p, const float* q, std::span<float> slopes) {
  const int64_t n = std::ssize(slopes);
  for (int64_t i = 0; i < n; ++i) slopes[i] = std::inner_product(p, p + n, q + i * n, 0.0F);
  float level = std::inner_product(p, p + n, slopes.begin(), 0.0F);
  const float tolerance = kCouplingTolerance / static_cast<float>(n);
  if (std::ranges::none_of(slopes, [&](float slope) { return std::abs(slope - level) >= tolerance; })) return false;
  for (int64_t i = 0; i < n; ++i) {
    const float* row = q + i * n;
    const float change = (level - slopes[i]) / row[i], total = 1 + change;
    level = (level + change * (change * row[i] + 2 * slopes[i])) / total / total;
    p[i] += change;
    for (int64_t j = 0; j < n; ++j) {
      slopes[j] = (slopes[j] + change * row[j]) / total;
      p[j] /= total;
    }
  }
  return true;
}

void couple_pairs(float* probabilities, const float* wins, int64_t rows, int64_t n, const Stop& stop) {
  KernelHost::require_scratch(n * (n + 1), sizeof(float));
  std::vector<float> q(n * n), slopes(n);
  for (int64_t row = 0; row < rows; ++row) {
    float* p = probabilities + row * n;
    fill_coupling_matrix(q, wins + row * (n * (n - 1) / 2), n);
    std::fill_n(p, n, 1 / static_cast<float>(n));
    for (int sweep = 0; sweep < kMostCouplingSweeps && sweep_classes(p, q.data(), slopes); ++sweep) stop.check();
  }
}

}  // namespace

std::vector<LibraryKernel> coupling_kernels() { return {kernel<couple_pairs>("couple_pairs")}; }

}  // namespace pliant::library
