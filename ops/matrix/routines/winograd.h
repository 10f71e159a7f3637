#pragma once

#include "ops/matrix/routines/lanes.h"
#include "ops/matrix/tiles/routines.h"

// The transforms of Winograd's convolution with three taps, along one axis and then along the other. Weights and
// pixels are taken as polynomials, whose values at a few points are multiplied; the last point is infinity. All the
// divisions are left to the transform of the sums, since there are fewest of those.
namespace pliant::matrix {

// Two outputs from the points 0, 1 and -1.
template <typename L>
struct TwoOutputs {
  using Vector = typename L::Vector;
  static constexpr int kSide = 4;

  [[gnu::always_inline]] static void pixels(const Vector* d, Vector* to) {
    to[0] = d[0] - d[2], to[1] = d[2] + d[1], to[2] = d[2] - d[1], to[3] = d[3] - d[1];
  }
  [[gnu::always_inline]] static void weights(const Vector* g, Vector* to) {
    to[0] = g[0], to[1] = (g[0] + g[2]) + g[1], to[2] = (g[0] + g[2]) - g[1], to[3] = g[2];
  }
  [[gnu::always_inline]] static void sums(const Vector* m, Vector* to) {
    to[0] = L::scaled_plus(0.5F, m[1] + m[2], m[0]), to[1] = L::scaled_plus(0.5F, m[1] - m[2], m[3]);
  }
};

// Four outputs from the points 0, a, -a, b and -b. With these, the rounding error is about twice that of a plain sum;
// with the usual 1 and 2 it is five times.
template <typename L>
struct FourOutputs {
  using Vector = typename L::Vector;
  static constexpr int kSide = 6;
  static constexpr float kA = 0.625F, kB = 1.5F, kAA = kA * kA, kBB = kB * kB;

  [[gnu::always_inline]] static void on_both_sides(float point, Vector even, Vector odd, Vector* to) {
    to[0] = L::scaled_plus(point, odd, even), to[1] = L::scaled_plus(-point, odd, even);
  }
  [[gnu::always_inline]] static void pixels(const Vector* d, Vector* to) {
    to[0] = L::scaled_plus(kAA * kBB, d[0], L::scaled_plus(-kAA - kBB, d[2], d[4]));
    on_both_sides(kA, L::scaled_plus(-kBB, d[2], d[4]), L::scaled_plus(-kBB, d[1], d[3]), to + 1);
    on_both_sides(kB, L::scaled_plus(-kAA, d[2], d[4]), L::scaled_plus(-kAA, d[1], d[3]), to + 3);
    to[5] = L::scaled_plus(kAA * kBB, d[1], L::scaled_plus(-kAA - kBB, d[3], d[5]));
  }
  [[gnu::always_inline]] static void weights(const Vector* g, Vector* to) {
    to[0] = g[0], to[5] = g[2];
    on_both_sides(kA, L::scaled_plus(kAA, g[2], g[0]), g[1], to + 1);
    on_both_sides(kB, L::scaled_plus(kBB, g[2], g[0]), g[1], to + 3);
  }
  [[gnu::always_inline]] static void sums(const Vector* m, Vector* to) {
    constexpr float kAtZero = 1 / (kAA * kBB), kAtA = 1 / (2 * kAA * (kAA - kBB)), kAtB = 1 / (2 * kBB * (kBB - kAA));
    const Vector even_a = (m[1] + m[2]) * kAtA, even_b = (m[3] + m[4]) * kAtB;
    const Vector odd_a = (m[1] - m[2]) * (kA * kAtA), odd_b = (m[3] - m[4]) * (kB * kAtB);
    to[0] = L::scaled_plus(kAtZero, m[0], even_a + even_b);
    to[1] = odd_a + odd_b;
    to[2] = L::scaled_plus(kAA, even_a, even_b * kBB);
    to[3] = L::scaled_plus(kAA, odd_a, L::scaled_plus(kBB, odd_b, m[5]));
  }
};

// Applies `transform` to the columns of a square that `load` gives, and then to its rows.
template <typename L, int kFrom, int kTo, auto kTransform, typename Load, typename Store>
[[gnu::always_inline]] inline void transform_square(const Load& load, const Store& store) {
  typename L::Vector halfway[kTo][kFrom], line[kFrom], result[kTo];
#pragma GCC unroll 6
  for (int x = 0; x < kFrom; ++x) {
#pragma GCC unroll 6
    for (int y = 0; y < kFrom; ++y) line[y] = load(y * kFrom + x);
    kTransform(line, result);
#pragma GCC unroll 6
    for (int y = 0; y < kTo; ++y) halfway[y][x] = result[y];
  }
#pragma GCC unroll 6
  for (int y = 0; y < kTo; ++y) {
    kTransform(halfway[y], result);
#pragma GCC unroll 6
    for (int x = 0; x < kTo; ++x) store(y * kTo + x, result[x]);
  }
}

template <typename L, typename Points>
struct Winograd {
  using Vector = typename L::Vector;
  static constexpr int kSide = Points::kSide;

  static void transform_pixels(const float* const* pixels, int64_t first, int64_t channels, float* to,
                               int64_t place_stride) {
    for (int64_t next = 0; next < channels; next += L::kCount) {
      const int64_t channel = next + L::kCount <= channels ? next : channels - L::kCount;
      transform_square<L, kSide, kSide, Points::pixels>(
          [&](int pixel) { return L::load(pixels[pixel] + first + channel); },
          [&](int place, Vector x) { L::store(to + place * place_stride + channel, x); });
    }
  }

  static void transform_weights(const float* from, int64_t tap_stride, int64_t count, float* to, int64_t place_stride) {
    for (int64_t i = 0; i < count; i += L::kCount) {
      transform_square<L, 3, kSide, Points::weights>(
          [&](int tap) { return L::load(from + tap * tap_stride + i); },
          [&](int place, Vector x) { L::store(to + place * place_stride + i, x); });
    }
  }

  static void transform_sums(const float* sums, int64_t place_stride, const float* bias, float* const* pixels,
                             float* magnitudes) {
    using Bits = typename VectorOf<uint32_t, sizeof(Vector)>::Type;
    constexpr int kPixels = (kSide - 2) * (kSide - 2);
    Vector totals[kPixels];
#pragma GCC unroll 16
    for (Vector& total : totals) total = Vector{};
    for (int channel = 0; channel < 16; channel += L::kCount) {
      const Vector start = L::load(bias + channel);
      transform_square<L, kSide, kSide - 2, Points::sums>(
          [&](int place) { return L::load(sums + place * place_stride + channel); },
          [&](int pixel, Vector x) {
            L::store(pixels[pixel] + channel, x + start);
            totals[pixel] += reinterpret_cast<Vector>(reinterpret_cast<Bits>(x + start) & 0x7FFFFFFFU);
          });
    }
    for (int pixel = 0; pixel < kPixels; pixel += 4)
      L::Four::store(magnitudes + pixel, totals_of_four<L>(totals + pixel));
  }

  static constexpr WinogradRoutines kRoutines{kSide, transform_pixels, transform_weights, transform_sums};
};

}  // namespace pliant::matrix
