#include "compiler/operators/spectrum.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

// Along the last axis but one. An inverse transform is a forward one between two conjugations.
Value transform_rows(Builder& b, Value x, const Fourier& how) {
  const int64_t along = x.rank() - 2;
  const bool is_half_given = how.is_inverse && how.is_one_sided, is_half_wanted = !how.is_inverse && how.is_one_sided;
  const Dim given = x.dim(along), parts = x.dim(-1);
  const Dim asked = how.length.value_or(is_half_given ? 2 * (given - 1) : given), n = clamp(asked, 1, kMaxElements);
  b.require(less(0, asked), "expected a transform of at least 1 point, found {}", {asked});
  b.require(either(equal(parts, 1), equal(parts, 2)), "expected a last axis of size 1 or 2, found {}", {parts});
  if (is_half_wanted)
    b.require_equal(parts, 1, "a one-sided spectrum needs a real signal, but it has {} parts, not {}");

  const Dims rows = part_of(x.shape(), 0, along);
  const Value signals = b.map(joined(rows, {n, 2}), [&](const Dims& i) {
    const Expr is_mirrored = is_half_given ? Expr(2 * i[along]) > n : constant(DType::boolean, 0);
    const Expr position = is_half_given ? min(i[along], n - i[along]) : i[along];
    const Expr value = cast(
        load_if((position < given) & (Expr(i.back()) < parts), x, replaced(as_exprs(i), along, position)), DType::f64);
    return how.is_inverse ? select(equal(Expr(i.back()), 1) & ~is_mirrored, -value, value) : value;
  });
  const Value spectra = b.library("fourier_transform", {signals}, {product(rows), n}, {signals.type()})[0];
  return b.map(joined(rows, {is_half_wanted ? floor_div(n, 2) + 1 : n, is_half_given ? 1 : 2}), [&](const Dims& i) {
    return cast(how.is_inverse ? spectra[i] / cast(n * (1 - 2 * i.back()), DType::f64) : spectra[i], x.dtype());
  });
}

}  // namespace

Value fourier_transform(Builder& b, Value x, const Dim& axis, const Fourier& how) {
  const Dim along = checked_axes(b, {axis}, x.rank())[0];
  b.require(less(along, x.rank() - 1), "expected an axis before the last, found {}", {axis});
  const std::function<Values(int64_t)> from = [&](int64_t candidate) {
    const auto here = [&] {
      return Values{move_axis(b, transform_rows(b, move_axis(b, x, candidate, -2), how), -2, candidate)};
    };
    return candidate >= x.rank() - 2 ? here()
                                     : b.branch(equal(along, candidate), here, [&] { return from(candidate + 1); });
  };
  return from(0)[0];
}

Value short_time_transform(Builder& b, Value signal, const Dim& step, const Dim& length, Value window,
                           bool is_one_sided) {
  if (signal.rank() == 2) signal = unsqueeze(b, signal, -1);
  expect_rank(signal, 3, "the signal");
  b.require(less(0, step), "expected a step of at least 1, found {}", {step});
  b.require(both(less(0, length), less_equal(length, signal.dim(1))), "expected a frame of 1 to {} samples, found {}",
            {signal.dim(1), length});
  if (window) require_shape(b, window, {length}, "the window");
  const Dim stride = clamp(step, 1, kMaxElements), size = clamp(length, 1, kMaxElements);
  const Dim count = max(floor_div(signal.dim(1) - size, stride) + 1, 0);
  const Value frames = b.map({signal.dim(0), count, size, signal.dim(2)}, [&](const Dims& i) {
    const Expr sample = signal[{i[0], i[1] * stride + i[2], i[3]}];
    return window ? sample * window[{i[2]}] : sample;
  });
  return transform_rows(b, frames, {.is_one_sided = is_one_sided});
}

Value mel_filters(Builder& b, const Dim& bands, const Dim& length, const Dim& sample_rate, const Expr& low,
                  const Expr& high) {
  require_sizes(b, {bands, length}, "the numbers of bands and points");
  b.require(less(0, sample_rate), "expected a sample rate above 0, found {}", {sample_rate});
  const auto real = [](const Expr& x) { return cast(x, DType::f64); };
  const Value edges = b.map({bands + 2}, [&](const Dims& i) {
    // Mels are this logarithm, times a constant that cancels out.
    const Expr first = log1p(real(low) / 700), last = log1p(real(high) / 700);
    const Expr frequency = 700 * expm1(first + (last - first) * real(i[0]) / real(bands + 2));
    return floor(real(length + 1) * frequency / real(sample_rate));
  });
  return b.map({floor_div(length, 2) + 1, bands}, [&](const Dims& i) {
    const Expr bin = real(i[0]), left = edges[{i[1]}], peak = edges[{i[1] + 1}], right = edges[{i[1] + 2}];
    const Expr slope = select(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
    return cast(select(equal(bin, peak), 1, select((bin > left) & (bin < right), slope, 0)), DType::f32);
  });
}

}  // namespace pliant
