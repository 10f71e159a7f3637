#include "frontends/torch/aten/byte_resize.h"

#include "compiler/operators/basic.h"

namespace pliant::torch_import {
namespace {

// Element i of the result is made of those from first[i] on, with the weights in row i.
struct Taps {
  Value first;
  Value weights;
};

Expr as_real(const Expr& x) { return cast(x, DType::f64); }

Expr filter_weight(const Expr& distance, const ByteResize& options) {
  const Expr d = abs(distance);
  if (!options.is_cubic) return max(1 - d, 0);
  const double a = options.antialias ? -0.5 : -0.75;
  return select(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0));
}

// A tap past an end of the axis adds its weight to that of the element there.
Taps plain_taps(Builder& b, const Dim& from, const Dim& size, const Expr& step, const ByteResize& options) {
  const int64_t count = options.is_cubic ? 4 : 2;
  const Value centres = b.map({size}, [&](const Dims& i) {
    const Expr centre = options.aligns_corners ? step * as_real(i[0]) : step * (as_real(i[0]) + 0.5) - 0.5;
    return options.is_cubic ? centre : max(centre, 0);
  });
  const auto below = [&](const Dim& i) {
    return min(cast(floor(cast(centres[{i}], DType::f32)), DType::i64), Expr(from - 1));
  };
  const Value first = b.map({size}, [&](const Dims& i) { return max(below(i[0]) + (1 - count / 2), 0); });
  return {first, b.map({size, count}, [&](const Dims& i) {
            const Expr fraction = clamp(centres[{i[0]}] - as_real(below(i[0])), 0, 1);
            Expr total = constant(DType::f64, 0);
            for (int64_t tap = 1 - count / 2; tap <= count / 2; ++tap) {
              const Expr is_here = equal(clamp(below(i[0]) + tap, 0, from - 1), first[{i[0]}] + i[1]);
              total = total + select(is_here, filter_weight(static_cast<double>(tap) - fraction, options), 0);
            }
            return total;
          })};
}

// The filter widens as the axis shrinks, and its weights within the axis add up to 1.
Taps antialiased_taps(Builder& b, const Dim& from, const Dim& size, const Expr& step, const ByteResize& options) {
  const Expr stretch = max(step, 1), reach = stretch * (options.is_cubic ? 2 : 1);
  const Dim count = clamp(b.element(b.scalar(cast(ceil(reach), DType::i64))), 0, from) * 2 + 1;
  const auto centre = [&](const Dim& i) { return step * (as_real(i) + 0.5); };
  const Value first =
      b.map({size}, [&](const Dims& i) { return max(cast(centre(i[0]) - reach + 0.5, DType::i64), 0); });
  const Value raw = b.map({size, count}, [&](const Dims& i) {
    const Expr position = first[{i[0]}] + i[1], end = min(cast(centre(i[0]) + reach + 0.5, DType::i64), Expr(from));
    return select(position < end, filter_weight((as_real(position) - centre(i[0]) + 0.5) * (1 / stretch), options), 0);
  });
  const Value totals = b.map(
      {size}, [&](const Dims& i) { return b.sum({count}, [&](const Dims& tap) { return raw[{i[0], tap[0]}]; }); });
  return {first, b.map({size, count},
                       [&](const Dims& i) { return select(equal(totals[{i[0]}], 0), 0, raw[i] / totals[{i[0]}]); })};
}

// As many as leave the largest weight within an int16.
Expr fraction_bits(Builder& b, Value weights) {
  constexpr int64_t kMostBits = 22;
  const Value largest = b.map({}, [&](const Dims&) {
    return b.reduce(Operation::reduce_max, weights.shape(), [&](const Dims& i) { return weights[i]; });
  });
  return b.map({}, [&](const Dims&) {
    return b.sum({kMostBits}, [&](const Dims& bits) {
      return cast(largest[{}] * as_real(Expr(Dim(2)) << bits[0]) + 0.5 < 0x1p15, DType::i64);
    });
  })[{}];
}

}  // namespace

Value resize_bytes(Builder& b, Value x, int64_t axis, const Dim& size, const std::optional<Expr>& factor,
                   const ByteResize& options) {
  const Dim from = x.dim(axis);
  Expr step = factor ? 1 / *factor : as_real(from) / as_real(size);
  if (options.aligns_corners) step = select(Expr(size) > 1, as_real(from - 1) / as_real(size - 1), 0);
  step = select(equal(Expr(size), from), 1, step);  // PyTorch skips such an axis.
  const Taps taps = (options.antialias ? antialiased_taps : plain_taps)(b, from, size, step, options);

  const Expr bits = fraction_bits(b, taps.weights), one = Expr(Dim(1)) << bits;
  const Value weights = b.map(taps.weights.shape(), [&](const Dims& i) {
    const Expr scaled = taps.weights[i] * as_real(one);
    return cast(select(scaled < 0, scaled - 0.5, scaled + 0.5), DType::i32);
  });
  return b.map(replaced(x.shape(), axis, size), [&](const Dims& i) {
    const Expr total = b.sum({weights.dim(1)}, [&](const Dims& tap) {
      const Expr position = clamp(taps.first[{i[axis]}] + tap[0], 0, from - 1);
      return weights[{i[axis], tap[0]}] * cast(x.at(replaced(as_exprs(i), axis, position)), DType::i32);
    });
    return cast(clamp((total + cast(one >> 1, DType::i32)) >> cast(bits, DType::i32), 0, 255), DType::u8);
  });
}

}  // namespace pliant::torch_import
