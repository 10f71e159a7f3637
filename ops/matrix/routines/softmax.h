#pragma once

#include "ops/matrix/routines/lanes.h"
#include "ops/matrix/tiles/routines.h"

namespace pliant::matrix {

// Replaces each x <= 0 by exp(x), within 3 ulp, and keeps a NaN. Each step waits for the one before it, so several
// vectors take turns.
template <typename L, int kVectors>
[[gnu::always_inline]] inline void raise_to_powers(typename L::Vector* x) {
  using Vector = typename L::Vector;
  using Bits = typename VectorOf<uint32_t, sizeof(Vector)>::Type;
  // Adding this rounds to an integer, and leaves the exponent field of that power of 2 in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr float kLog2OfE = 0x1.715476p0F, kLogOf2 = 0x1.62e43p-1F, kRestOfLog = -0x1.05c61p-29F;
  // The least relative error for |r| <= log(2) / 2.
  constexpr float kPolynomial[] = {0x1.0fa834p-7F, 0x1.573a54p-5F, 0x1.555a6ap-3F, 0x1.fffdc6p-2F, 0x1.fffff6p-1F, 1};
  const auto each = [](auto step) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) step(v);
  };

  Vector scale[kVectors], r[kVectors];
  each([&](int v) {
    // Anything lower gets the exponent field 0, and so the power 0.
    x[v] = x[v] < -kSoftmaxReach ? L::splat(-127 * kLogOf2) : x[v];
    scale[v] = L::scaled_plus(kLog2OfE, x[v], L::splat(kRounder));
  });
  each([&](int v) {
    const Vector exponent = scale[v] - kRounder;
    r[v] = L::scaled_plus(-kRestOfLog, exponent, L::scaled_plus(-kLogOf2, exponent, x[v]));
    scale[v] = reinterpret_cast<Vector>(reinterpret_cast<Bits>(scale[v]) << 23U);
    x[v] = L::splat(kPolynomial[0]);
  });
#pragma GCC unroll 8
  for (int degree = 1; degree < 6; ++degree) {
    each([&](int v) { x[v] = L::fma(x[v], r[v], L::splat(kPolynomial[degree])); });
  }
  each([&](int v) { x[v] *= scale[v]; });
}

template <typename L, int kVectors>
[[gnu::always_inline]] inline void add_powers(float* scores, typename L::Vector shift, typename L::Vector& total) {
  typename L::Vector powers[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) powers[v] = L::load(scores + v * L::kCount) - shift;
  raise_to_powers<L, kVectors>(powers);
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    L::store(scores + v * L::kCount, powers[v]);
    total += powers[v];
  }
}

// A NaN may be missing from a row's largest score, but its power makes the total NaN. Each lane adds its own powers in
// order, so scores of no weight at the ends of a part change nothing.
template <typename L>
void softmax_step(const SoftmaxStep& step) {
  using Vector = typename L::Vector;
  constexpr auto larger = [](auto a, auto b) { return a > b ? a : b; };
  constexpr auto add = [](auto a, auto b) { return a + b; };
  constexpr int kVectors = 16 / L::kCount;
  const int64_t count = step.count;
  for (int64_t row = 0; row < step.rows; ++row) {
    const float* scores = step.scores + row * step.stride;
    Vector tops[kVectors];
#pragma GCC unroll 4
    for (Vector& top : tops) top = L::splat(step.largest[row]);
    for (int64_t j = 0; j < count; j += 16) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) tops[v] = larger(L::load(scores + j + v * L::kCount), tops[v]);
    }
#pragma GCC unroll 4
    for (int v = 1; v < kVectors; ++v) tops[0] = larger(tops[v], tops[0]);
    step.factors[row] = step.largest[row];
    step.largest[row] = L::reduced(tops[0], larger);
  }
  for (int64_t row = 0; row < step.rows; ++row) {
    float* scores = step.scores + row * step.stride;
    const Vector shift = L::splat(step.largest[row] == -__builtin_inff() ? 0 : step.largest[row]);
    Vector change = step.factors[row] - shift, total{};
    raise_to_powers<L, 1>(&change);
    const float factor = change[0];
    int64_t j = 0;
    for (; j + 4 * L::kCount <= count; j += 4 * L::kCount) add_powers<L, 4>(scores + j, shift, total);
    for (; j < count; j += L::kCount) add_powers<L, 1>(scores + j, shift, total);
    step.factors[row] = factor;
    step.totals[row] = step.totals[row] * factor + L::reduced(total, add);
  }
}

template <typename L>
void rescale_and_add(float* sums, const float* factors, const float* part, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, sums += columns, part += columns) {
    const float factor = factors[row];
    int64_t j = 0;
    for (; j + L::kCount <= columns; j += L::kCount) L::store(sums + j, L::load(sums + j) * factor + L::load(part + j));
    for (; j < columns; ++j) sums[j] = sums[j] * factor + part[j];
  }
}

}  // namespace pliant::matrix
