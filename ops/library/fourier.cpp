// Fourier transforms of the rows of a matrix, real or complex.
#include <tuple>

#include "ops/library/families.h"
#include "ops/library/fourier_plan.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace fourier {
namespace {

using Floats [[gnu::vector_size(16)]] = float;
using Doubles [[gnu::vector_size(16)]] = double;

constexpr int64_t kLongestInLanes = 1 << 15;  // Past this, the buffers of several rows outgrow the cache.

// A real signal has n numbers, and its spectrum n / 2 + 1 pairs. The others have n pairs.
struct Shape {
  int64_t n;
  bool is_real;
  bool is_inverse;

  // An even number of real samples is transformed as half as many pairs.
  bool is_halved() const { return is_real && n % 2 == 0; }
  int64_t points() const { return is_halved() ? n / 2 : n; }
  int64_t bins() const { return is_real ? n / 2 + 1 : n; }
  int64_t samples() const { return is_real ? n : 2 * n; }
  int64_t read() const { return is_inverse ? 2 * bins() : samples(); }
  int64_t written() const { return is_inverse ? samples() : 2 * bins(); }
};

// Transforms as many rows at once as `V` has lanes. Lanes never mix, so no row's result depends on its neighbours.
template <typename T, typename V>
class RowGroup {
 public:
  static constexpr int64_t kRows = sizeof(V) / sizeof(T);  // NOLINT(bugprone-sizeof-expression): V may be T.

  RowGroup(const Shape& shape, const Plan<T>& plan, const std::vector<Pair<T>>& turns, T scale)
      : shape_(shape),
        plan_(plan),
        turns_(turns),
        scale_(scale),
        x_(Plan<T>::buffer_size(shape.points())),
        spare_(x_) {}

  void transform(T* to, const T* from) {
    to_ = to, from_ = from;
    if (!shape_.is_real) return of_pairs();
    if (shape_.is_halved()) return shape_.is_inverse ? to_even_samples() : of_even_samples();
    return shape_.is_inverse ? to_odd_samples() : of_odd_samples();
  }

 private:
  V load(int64_t i) const {
    return [&]<size_t... kRow>(std::index_sequence<kRow...>) {
      return V{from_[kRow * read_ + i]...};
    }(std::make_index_sequence<kRows>());
  }
  void store(int64_t i, V value) const {
    const auto lanes = std::bit_cast<std::array<T, kRows>>(value * scale_);
    for (int64_t row = 0; row < kRows; ++row) to_[row * written_ + i] = lanes[row];
  }
  Pair<V> load_pair(int64_t k) const { return {load(2 * k), load(2 * k + 1)}; }
  void store_pair(int64_t k, const Pair<V>& value) const { store(2 * k, value.re), store(2 * k + 1, value.im); }

  // An inverse transform is a forward one between two conjugations.
  void of_pairs() {
    const auto facing = [&](const Pair<V>& value) { return shape_.is_inverse ? value.conjugate() : value; };
    for (int64_t k = 0; k < shape_.n; ++k) x_[k] = facing(load_pair(k));
    plan_(x_, spare_);
    for (int64_t k = 0; k < shape_.n; ++k) store_pair(k, facing(x_[k]));
  }

  void of_odd_samples() {
    for (int64_t k = 0; k < shape_.n; ++k) x_[k] = {load(k), V{}};
    plan_(x_, spare_);
    x_[0].im = V{};
    for (int64_t k = 0; k < shape_.bins(); ++k) store_pair(k, x_[k]);
  }

  void to_odd_samples() {
    x_[0] = {load(0), V{}};
    for (int64_t k = 1; k < shape_.bins(); ++k) x_[shape_.n - k] = load_pair(k), x_[k] = x_[shape_.n - k].conjugate();
    plan_(x_, spare_);
    for (int64_t k = 0; k < shape_.n; ++k) store(k, x_[k].re);
  }

  // Between bins k and n / 2 - k of the samples' spectrum and those of the pairs' spectrum, in either direction.
  std::pair<Pair<V>, Pair<V>> crossed(const Pair<V>& own, const Pair<V>& opposite, int64_t k) const {
    const Pair<V> even = own + opposite, odd = (own - opposite).over_i() * turns_[k];
    return {even + odd, (even - odd).conjugate()};
  }

  void of_even_samples() {
    const int64_t half = shape_.points();
    for (int64_t k = 0; k < half; ++k) x_[k] = load_pair(k);
    plan_(x_, spare_);
    store_pair(0, {x_[0].re + x_[0].im, V{}});
    for (int64_t k = 1; 2 * k <= half; ++k) {
      const auto [own, opposite] = crossed(x_[k], x_[half - k].conjugate(), k);
      store_pair(k, own.scaled(T{0.5}));
      store_pair(half - k, opposite.scaled(T{0.5}));
    }
    store_pair(half, {x_[0].re - x_[0].im, V{}});
  }

  void to_even_samples() {
    const int64_t half = shape_.points();
    x_[0] = {load(0) + load(2 * half), load(2 * half) - load(0)};
    for (int64_t k = 1; 2 * k <= half; ++k)
      std::tie(x_[k], x_[half - k]) = crossed(load_pair(k).conjugate(), load_pair(half - k), k);
    plan_(x_, spare_);
    for (int64_t k = 0; k < half; ++k) store_pair(k, x_[k].conjugate());
  }

  Shape shape_;
  int64_t read_ = shape_.read(), written_ = shape_.written();
  const Plan<T>& plan_;
  const std::vector<Pair<T>>& turns_;
  T scale_;
  std::vector<Pair<V>> x_, spare_;
  T* to_ = nullptr;
  const T* from_ = nullptr;
};

// The results are divided by the square root of n, `divisions` times.
template <typename T, typename V>
void transform_rows(T* results, const T* rows, int64_t count, int64_t n, int64_t is_real, int64_t is_inverse,
                    int64_t divisions) {
  if (count <= 0 || n <= 0) return;
  const Shape shape{n, is_real != 0, is_inverse != 0};
  const int64_t size = Plan<T>::buffer_size(shape.points()), lanes = RowGroup<T, V>::kRows;
  const int64_t in_lanes = size <= kLongestInLanes ? count - count % lanes : 0;
  // Up to four tables, and two buffers.
  KernelHost::require_scratch(size * (4 + 2 * (in_lanes > 0 ? lanes : 1)), sizeof(Pair<T>));
  const Plan<T> plan(shape.points());
  const std::vector<Pair<T>> turns = shape.is_halved() ? Roots(n).first<T>(n / 4 + 1) : std::vector<Pair<T>>();
  const auto scale = static_cast<T>(std::pow(static_cast<double>(n), -0.5 * static_cast<double>(divisions)));
  const auto run = [&](auto group, int64_t first, int64_t end) {
    for (int64_t row = first; row < end; row += group.kRows)
      group.transform(results + row * shape.written(), rows + row * shape.read());
  };
  if (in_lanes > 0) run(RowGroup<T, V>(shape, plan, turns, scale), 0, in_lanes);
  if (in_lanes < count) run(RowGroup<T, T>(shape, plan, turns, scale), in_lanes, count);
}

void transform_forward(double* spectra, const double* signals, int64_t count, int64_t n) {
  transform_rows<double, Doubles>(spectra, signals, count, n, 0, 0, 0);
}

}  // namespace
}  // namespace fourier

std::vector<LibraryKernel> fourier_kernels() {
  return {kernel<fourier::transform_rows<float, fourier::Floats>>("fourier_f32"),
          kernel<fourier::transform_rows<double, fourier::Doubles>>("fourier_f64"),
          kernel<fourier::transform_forward>("fourier_transform")};
}

}  // namespace pliant::library
