#include "compiler/operators/spectrum.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

constexpr int64_t kMostUnrolledOverlaps = 8;

Value with_length(Builder& b, Value x, const Dim& length) {
  if (x.dim(-1) == length) return x;
  return b.map(replaced(x.shape(), x.rank() - 1, length),
               [&](const Dims& i) { return load_if(Expr(i.back()) < x.dim(-1), x, as_exprs(i)); });
}

// The spectrum of a real signal, from its first half. That of an inverse transform is the conjugate.
Value both_sides(Builder& b, Value half, const Dim& n, bool is_inverse) {
  const Planes given = planes_of(b, half);
  const int64_t last = given.re.rank() - 1;
  const Dims shape = replaced(given.re.shape(), last, n);
  const auto mirrored = [&](Value x, const Dims& i) {
    return x.at(replaced(as_exprs(i), last, min(i[last], n - i[last])));
  };
  const auto imaginary = [&](const Dims& i) {
    const Expr value = mirrored(given.im, i), is_mirrored = Expr(2 * i[last]) > n;
    return select((is_inverse ? ~is_mirrored : is_mirrored) & not_equal(value, 0), -value, value);
  };
  return pairs_of(b, {b.map(shape, [&](const Dims& i) { return mirrored(given.re, i); }), b.map(shape, imaginary)});
}

Planes planes_in_f64(Builder& b, Value x, const Fourier& how) {
  const Dim parts = x.dim(-1);
  const bool is_half_wanted = how.is_one_sided && !how.is_inverse;
  b.require(either(equal(parts, 1), equal(parts, 2)), "expected a last axis of size 1 or 2, found {}", {parts});
  if (is_half_wanted)
    b.require_equal(parts, 1, "a one-sided spectrum needs a real signal, but it has {} parts, not {}");
  const auto plane = [&](int64_t part) {
    return b.map(removed(x.shape(), x.rank() - 1), [&](const Dims& i) {
      return cast(load_if(Expr(part) < parts, x, as_exprs(joined(i, {part}))), DType::f64);
    });
  };
  return {plane(0), is_half_wanted || parts == 1 ? Value() : plane(1)};
}

// Along the last axis but one.
Value transform_rows(Builder& b, Value x, const Fourier& how) {
  const Value result = cast(b, transform_last_axis(b, planes_in_f64(b, x, how), how), x.dtype());
  return how.is_inverse && how.is_one_sided ? unsqueeze(b, result, -1) : result;
}

}  // namespace

Value transform_last_axis(Builder& b, const Planes& x, const Fourier& how) {
  const bool gives_real = how.is_inverse && how.is_one_sided, takes_real = !gives_real && !x.im;
  const Dim given = x.re.dim(-1), asked = how.length.value_or(gives_real ? 2 * (given - 1) : given);
  b.require(less(0, asked), "expected a transform of at least 1 point, found {}", {asked});
  const Dim n = clamp(asked, 1, kMaxElements), half = floor_div(n, 2) + 1;
  const Planes sized = each_plane(x, [&](Value plane) { return with_length(b, plane, gives_real ? half : n); });
  const Dims rows = removed(x.re.shape(), x.re.rank() - 1);
  const Type type = Type::tensor(x.re.dtype(), joined(rows, gives_real ? Dims{n} : Dims{takes_real ? half : n, 2}));
  const Value result = b.library(
      type.dtype == DType::f64 ? "fourier_f64" : "fourier_f32", {takes_real ? sized.re : pairs_of(b, sized)},
      {product(rows), n, takes_real || gives_real, how.is_inverse && !takes_real, static_cast<int64_t>(how.scaling)},
      {type})[0];
  return takes_real && !how.is_one_sided ? both_sides(b, result, n, how.is_inverse) : result;
}

Value frames_of(Builder& b, Value signal, const Dim& step, const Dim& length) {
  const int64_t last = signal.rank() - 1;
  b.require(less(0, step), "expected a step of at least 1, found {}", {step});
  b.require(both(less(0, length), less_equal(length, signal.dim(last))),
            "expected a frame of 1 to {} samples, found {}", {signal.dim(last), length});
  const Dim stride = clamp(step, 1, kMaxElements), size = clamp(length, 1, kMaxElements);
  const Dim count = max(floor_div(signal.dim(last) - size, stride) + 1, 0);
  return b.map(joined(removed(signal.shape(), last), {count, size}),
               [&](const Dims& i) { return signal[joined(part_of(i, 0, last), {i[last] * stride + i.back()})]; });
}

// The signal is cut into rows of one step. Each is the sum of a piece of each of the frames that reach it.
Value overlap_add(Builder& b, Value frames, const Dim& step) {
  const int64_t along = frames.rank() - 2;
  const Dims batch = part_of(frames.shape(), 0, along);
  const Dim count = frames.dim(along), length = frames.dim(-1), pieces = ceil_div(length, step);
  const Dim rows = max(count + pieces - 1, 0);
  const Value sums = b.map(joined(batch, {rows, step}), [&](const Dims& i) {
    const auto piece = [&](const Dims& number) {
      const Dim frame = i[along] - number[0], sample = number[0] * step + i.back();
      return load_if((Expr(frame) >= 0) & (Expr(frame) < count) & (Expr(sample) < length), frames,
                     as_exprs(joined(part_of(i, 0, along), {frame, sample})));
    };
    if (!pieces.is_constant() || pieces.constant_term() > kMostUnrolledOverlaps) return b.sum({pieces}, piece);
    Expr sum = piece({0});
    for (int64_t number = 1; number < pieces.constant_term(); ++number) sum = sum + piece({number});
    return sum;
  });
  return narrow_axis(b, b.reshape(sums, joined(batch, {rows * step})), along, 0, max(length + step * (count - 1), 0));
}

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
  Value frames = frames_of(b, move_axis(b, signal, 1, 2), step, length);
  if (window) {
    require_shape(b, window, {length}, "the window");
    frames = b.map(frames.shape(), [&, plain = frames](const Dims& i) { return plain[i] * window[{i.back()}]; });
  }
  return transform_rows(b, move_axis(b, frames, 1, 3), {.is_one_sided = is_one_sided});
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
