#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

// The forward Fourier transform of complex numbers, in O(n log n) steps for every n.
namespace pliant::library::fourier {

// `V` is a float, or a vector of them that has one lane for each of several signals.
template <typename V>
struct Pair {
  V re, im;

  Pair operator+(const Pair& other) const { return {re + other.re, im + other.im}; }
  Pair operator-(const Pair& other) const { return {re - other.re, im - other.im}; }
  template <typename T>
  Pair operator*(const Pair<T>& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  template <typename T>
  Pair scaled(T factor) const {
    return {re * factor, im * factor};
  }
  Pair conjugate() const { return {re, -im}; }
  Pair over_i() const { return {im, -re}; }
};

// exp(-2 pi i k / n) as a product from two short tables, since a sine for each k would outlast the transform.
class Roots {
 public:
  explicit Roots(int64_t n) : shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) / 2) {
    const auto root = [n](int64_t k) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
      return Pair<double>{std::cos(angle), std::sin(angle)};
    };
    for (int64_t k = 0; k < int64_t{1} << shift_; ++k) fine_.push_back(root(k));
    for (int64_t k = 0; k < n; k += std::ssize(fine_)) coarse_.push_back(root(k));
  }

  template <typename T>
  Pair<T> at(int64_t k) const {
    const Pair<double> root = coarse_[k >> shift_] * fine_[k & (std::ssize(fine_) - 1)];
    return {static_cast<T>(root.re), static_cast<T>(root.im)};
  }

  template <typename T>
  std::vector<Pair<T>> first(int64_t count) const {
    std::vector<Pair<T>> all(count);
    for (int64_t k = 0; k < count; ++k) all[k] = at<T>(k);
    return all;
  }

 private:
  int shift_;
  std::vector<Pair<double>> fine_, coarse_;
};

// The transform of a few points. `roots` are those of their number.
template <size_t kRadix, typename V, typename T>
[[gnu::always_inline]] inline std::array<Pair<V>, kRadix> butterfly(const std::array<Pair<V>, kRadix>& x,
                                                                    const std::array<Pair<T>, kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Pair<V> even = x[0] + x[2], odd = x[1] + x[3], apart = x[0] - x[2], turned = (x[1] - x[3]).over_i();
    return {even + odd, apart + turned, even - odd, apart - turned};
  } else {
    std::array<Pair<V>, kRadix> y{x[0]};
#pragma GCC unroll 8
    for (size_t k = 1; k <= kRadix / 2; ++k) {
      Pair<V> cosines = x[0] + (x[1] + x[kRadix - 1]).scaled(roots[k].re);
      Pair<V> sines = (x[1] - x[kRadix - 1]).scaled(roots[k].im);
#pragma GCC unroll 8
      for (size_t j = 2; j <= kRadix / 2; ++j) {
        cosines = cosines + (x[j] + x[kRadix - j]).scaled(roots[j * k % kRadix].re);
        sines = sines + (x[j] - x[kRadix - j]).scaled(roots[j * k % kRadix].im);
      }
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      y[k] = cosines - sines.over_i();
      y[kRadix - k] = cosines + sines.over_i();
    }
    return y;
  }
}

template <typename T>
class Plan {
 public:
  // How many numbers each buffer of a transform of `n` points holds.
  static int64_t buffer_size(int64_t n) {
    if (has_small_factors(n)) return n;
    int64_t best = std::bit_ceil<uint64_t>(2 * n - 1);
    for (const int64_t odd : {3, 5, 9, 15, 25})
      best = std::min<int64_t>(best, odd * std::bit_ceil<uint64_t>((2 * n - 2) / odd + 1));
    return best;
  }

  explicit Plan(int64_t n) : n_(n), size_(buffer_size(n)), roots_(Roots(size_).first<T>(size_)) {
    if (size_ == n_) return;
    const Roots half_turns(2 * n);
    std::vector<Pair<T>> filter(size_), spare(size_);
    chirp_.reserve(n);
    for (int64_t k = 0, square = 0; k < n; square = (square + 2 * k++ + 1) % (2 * n)) {
      chirp_.push_back(half_turns.at<T>(square));
      filter[k] = filter[k == 0 ? 0 : size_ - k] = chirp_[k].conjugate().scaled(1 / static_cast<T>(size_));
    }
    in_passes(filter, spare);
    filter_ = std::move(filter);
  }

  // Transforms the first n of `x`. A length with a large factor takes Bluestein's method, a convolution with a chirp.
  template <typename V>
  void operator()(std::vector<Pair<V>>& x, std::vector<Pair<V>>& spare) const {
    if (size_ == n_) return in_passes(x, spare);
    for (int64_t k = 0; k < n_; ++k) x[k] = x[k] * chirp_[k];
    std::fill(x.begin() + n_, x.end(), Pair<V>{});
    in_passes(x, spare);
    for (int64_t k = 0; k < size_; ++k) x[k] = (x[k] * filter_[k]).conjugate();
    in_passes(x, spare);
    for (int64_t k = 0; k < n_; ++k) x[k] = x[k].conjugate() * chirp_[k];
  }

 private:
  static bool has_small_factors(int64_t n) {
    for (const int64_t factor : {2, 3, 5, 7})
      while (n % factor == 0) n /= factor;
    return n == 1;
  }

  // Stockham's method, whose passes go from one buffer to the other and leave the results in order.
  template <typename V>
  void in_passes(std::vector<Pair<V>>& x, std::vector<Pair<V>>& spare) const {
    int64_t done = 1;
    const auto with_radix = [&]<size_t kRadix> {
      for (; size_ / done % kRadix == 0; done *= kRadix) {
        pass<kRadix>(x.data(), spare.data(), done);
        x.swap(spare);
      }
    };
    [&]<size_t... kRadix>(std::index_sequence<kRadix...>) {
      (with_radix.template operator()<kRadix>(), ...);
    }(std::index_sequence<4, 2, 3, 5, 7>());
  }

  template <size_t kRadix, typename V>
  void pass(const Pair<V>* __restrict from, Pair<V>* __restrict to, int64_t run) const {
    const int64_t apart = size_ / kRadix;
    std::array<Pair<T>, kRadix> own{};
    for (size_t k = 0; k < kRadix; ++k) own[k] = roots_[k * apart];
    for (int64_t start = 0; start < apart; start += run) {
      for (int64_t i = 0; i < run; ++i) {
        std::array<Pair<V>, kRadix> points{};
#pragma GCC unroll 8
        for (size_t k = 0; k < kRadix; ++k) points[k] = from[start + i + k * apart];
        points = butterfly(points, own);
#pragma GCC unroll 8
        for (size_t k = 0; k < kRadix; ++k)
          to[kRadix * start + i + k * run] = k == 0 || start == 0 ? points[k] : points[k] * roots_[k * start];
      }
    }
  }

  int64_t n_, size_;
  std::vector<Pair<T>> roots_, chirp_, filter_;
};

}  // namespace pliant::library::fourier
