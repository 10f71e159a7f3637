// A Kalman filter with 4 states and 2 observations. Its matrices are weights, so none is taken to be sparse.
#include <array>
#include <cmath>

#include "baseline.h"
#include "vectors.h"

namespace baselines {
namespace {

// A row of up to four columns fills a register.
using Row = float __attribute__((vector_size(4 * sizeof(float))));
template <size_t kRows>
using Matrix = std::array<Row, kRows>;

constexpr Matrix<4> kIdentity = {Row{1, 0, 0, 0}, Row{0, 1, 0, 0}, Row{0, 0, 1, 0}, Row{0, 0, 0, 1}};

Row times(Row a, const Matrix<2>& b) { return a[0] * b[0] + a[1] * b[1]; }
Row times(Row a, const Matrix<4>& b) { return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]); }

template <size_t kRows, size_t kDepth>
Matrix<kRows> times(const Matrix<kRows>& a, const Matrix<kDepth>& b) {
  Matrix<kRows> product;
  for (size_t i = 0; i < kRows; ++i) product[i] = times(a[i], b);
  return product;
}

template <size_t kRows>
Matrix<kRows> plus(Matrix<kRows> a, const Matrix<kRows>& b) {
  for (size_t i = 0; i < kRows; ++i) a[i] += b[i];
  return a;
}

Matrix<4> transposed(Matrix<4> a) {
  const auto low = [](auto x, auto y) { return __builtin_shufflevector(x, y, 0, 4, 1, 5); };
  const auto high = [](auto x, auto y) { return __builtin_shufflevector(x, y, 2, 6, 3, 7); };
  a = {low(a[0], a[2]), low(a[1], a[3]), high(a[0], a[2]), high(a[1], a[3])};
  return {low(a[0], a[1]), high(a[0], a[1]), low(a[2], a[3]), high(a[2], a[3])};
}

template <size_t kRows>
Matrix<kRows> read(const Weights& weights, const char* name, int columns) {
  const float* values = weights.get(name, kRows * columns);
  Matrix<kRows> matrix = {};
  for (size_t i = 0; i < kRows; ++i) std::memcpy(&matrix[i], values + i * columns, columns * sizeof(float));
  return matrix;
}

class Kalman final : public Baseline {
 public:
  explicit Kalman(const Weights& weights)
      : f_(read<4>(weights, "f", 4)),
        q_(read<4>(weights, "q", 4)),
        h_(read<2>(weights, "h", 4)),
        r_(read<2>(weights, "r", 2)),
        f_transposed_(transposed(f_)),
        h_transposed_(transposed({h_[0], h_[1]})) {}

  void run(Call& call) override {
    auto [observations, shape] = call.input({kAnyLength, 2});
    float* means = call.output({shape[0], 4});
    Row x = {};
    Matrix<4> p = kIdentity;
    for (int64_t t = 0; t < shape[0]; ++t) {
      x = times(x, f_transposed_);
      p = plus(times(times(f_, p), f_transposed_), q_);
      Row z = {observations[2 * t], observations[2 * t + 1]};
      if (!std::isunordered(z[0], z[1])) {
        Matrix<4> projected = times(p, h_transposed_);
        Matrix<2> s = plus(times(h_, projected), r_);
        Matrix<2> adjugate = {Row{s[1][1], -s[0][1]}, Row{-s[1][0], s[0][0]}};
        Matrix<4> gain = times(projected, adjugate), kept;
        float inverse = 1 / (s[0][0] * s[1][1] - s[0][1] * s[1][0]);
        // The division is slow, so what can do without it comes first.
        for (int i = 0; i < 4; ++i) kept[i] = kIdentity[i] - inverse * times(gain[i], h_);
        Matrix<4> columns = transposed(gain);
        x += inverse * times(z - times(x, h_transposed_), Matrix<2>{columns[0], columns[1]});
        p = times(kept, p);
      }
      store(means + 4 * t, x);
    }
    store(call.output({4, 4}), p);
  }

 private:
  Matrix<4> f_, q_;
  Matrix<2> h_, r_;
  Matrix<4> f_transposed_, h_transposed_;
};

}  // namespace

std::unique_ptr<Baseline> kalman_by_hand(const Weights& weights) { return std::make_unique<Kalman>(weights); }

}  // namespace baselines
