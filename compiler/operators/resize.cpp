// Resizing is separable, so it goes one axis at a time, through small tables of positions and weights.
#include "compiler/operators/resize.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

// A constant scale that is a multiple of 1 / 256 gives its size as a formula.
constexpr int64_t kScaleDenominator = 256;
constexpr float kLargestExactScale = 1 << 16;

class AxisResizer {
 public:
  AxisResizer(Builder& builder, Value x, const ResizedAxis& target, const ResizeOptions& options)
      : b_(builder),
        x_(x),
        target_(target),
        options_(options),
        from_(x.dim(target.axis)),
        real_(x.dtype() == DType::f64 ? DType::f64 : DType::f32),
        scale_(target.scale ? real(*target.scale) : real(target.size) / real(from_)) {}

  Value resized() {
    b_.require(either(less(0, from_), equal(target_.size, 0)), "cannot resize an empty axis to size {}",
               {target_.size});
    const Dim changes = changes_anything();
    const auto same = [&] { return Values{narrow_axis(b_, x_, target_.axis, 0, target_.size)}; };
    const auto changed = [&] {
      return Values{options_.filter.kind == Interpolation::nearest ? nearest() : filtered()};
    };
    // The last two axes nearly always change, and the others nearly never, which is worth a test at run time.
    return b_.branch(changes != 0 && target_.axis >= x_.rank() - 2 ? 1 : changes, changed, same)[0];
  }

 private:
  Expr real(const Expr& value) const { return cast(value, real_); }
  bool crops() const { return options_.alignment == Alignment::crop; }

  Dim changes_anything() const {
    Expr changes = constant(DType::boolean, 0);
    if (target_.scale) changes = not_equal(*target_.scale, 1);
    if (crops()) changes = changes | not_equal(target_.crop_start, 0) | not_equal(target_.crop_end, 1);
    return either(not_equal(target_.size, from_), computed(b_, changes));
  }

  Expr coordinate(const Dim& position) const {
    const Expr i = real(position), last = real(from_ - 1), scaled = scale_ * real(from_);
    const Expr length = real(target_.size);
    // Without the rounded ratio of the sizes, a place exactly between two elements stays there.
    Expr centred = (target_.scale ? (i + 0.5) / scale_ : (i + 0.5) * real(from_) / real(target_.size)) - 0.5;
    switch (options_.alignment) {
      case Alignment::centres: break;
      case Alignment::centres_or_first: return select(length > 1, centred, 0);
      case Alignment::centres_symmetric:
        return target_.scale ? real(from_) / 2 * (1 - real(target_.size) / scaled) + centred : centred;
      case Alignment::centres_unshifted: return select(equal(scale_, 1), i, (i + 0.5) / scale_);
      case Alignment::corners: {
        const Expr span = (target_.scale && options_.fractional_length ? scaled : length) - 1;
        return select(span > 0, i * last / span, 0);
      }
      case Alignment::origins: return i / scale_;
      case Alignment::crop: {
        const Expr start = real(target_.crop_start), end = real(target_.crop_end);
        return select(length > 1, start * last + i * (end - start) * last / (length - 1), 0.5 * (start + end) * last);
      }
    }
    return centred;
  }

  Expr snapped(const Expr& at) const {
    switch (options_.snap) {
      case Snap::half_down: return ceil(at - 0.5);
      case Snap::half_up: return floor(at + 0.5);
      case Snap::down: break;
      case Snap::up: return ceil(at);
      case Snap::up_if_shrinking: return select(scale_ < 1, ceil(at), floor(at));
    }
    return floor(at);
  }

  Expr element(const Dims& index, const Expr& position) const {
    return x_.at(replaced(as_exprs(index), target_.axis, position));
  }

  Value result(const Builder::Body& body) {
    return b_.map(replaced(x_.shape(), target_.axis, target_.size), [&](const Dims& index) {
      if (!crops()) return body(index);
      const Expr at = coordinate(index[target_.axis]);
      return select((at < 0) | (at > real(from_ - 1)), constant(x_.dtype(), options_.outside_value), body(index));
    });
  }

  Value nearest() {
    const Value sources =
        b_.map({target_.size}, [&](const Dims& i) { return held_within(snapped(coordinate(i[0])), from_); });
    return result([&](const Dims& index) { return element(index, sources[{index[target_.axis]}]); });
  }

  Value filtered() {
    const Expr narrowing = options_.antialias ? min(scale_, 1) : real(1);
    const int64_t radius = options_.filter.radius();
    // A scale that would reach further leaves no element in the result.
    const Dim reach = options_.antialias
                          ? clamp(computed(b_, cast(ceil(radius / narrowing), DType::i64)), 1, max(4 * from_, 0) + 4)
                          : radius;
    const Dims table{2 * reach, target_.size};
    const auto tap = [&](const Dims& i) { return floor(coordinate(i[1])) + real(i[0] + 1 - reach); };
    const Value sources = b_.map(table, [&](const Dims& i) { return held_within(tap(i), from_); });
    Value weights = b_.map(table, [&](const Dims& i) {
      const Expr weight = options_.filter.weight((tap(i) - coordinate(i[1])) * narrowing);
      return options_.exclude_outside ? select((tap(i) >= 0) & (tap(i) < real(from_)), weight, 0) : weight;
    });
    if (options_.antialias || options_.exclude_outside) weights = normalized(weights);

    return result([&](const Dims& index) {
      const auto term = [&](const Dims& k) {
        const Dims entry{k[0], index[target_.axis]};
        return weights[entry] * element(index, sources[entry]);
      };
      if (options_.antialias) return b_.sum({2 * reach}, term);
      Expr total = term({0});
      for (int64_t k = 1; k < 2 * radius; ++k) total = total + term({k});
      return total;
    });
  }

  Value normalized(Value weights) {
    const Value totals = b_.map({target_.size}, [&](const Dims& i) {
      return b_.sum({weights.dim(0)}, [&](const Dims& k) { return weights[{k[0], i[0]}]; });
    });
    return b_.map(weights.shape(),
                  [&](const Dims& i) { return select(equal(totals[{i[1]}], 0), 0, weights[i] / totals[{i[1]}]); });
  }

  Builder& b_;
  Value x_;
  const ResizedAxis& target_;
  const ResizeOptions& options_;
  Dim from_;
  DType real_;
  Expr scale_;
};

Dim size_from(Builder& b, const Expr& length) {
  const Dim size = computed(b, cast(length, DType::i64));
  b.require(less_equal(size, kMaxElements), "expected a scaled size of at most 2^48, found {}", {size});
  return clamp(size, 0, kMaxElements);
}

}  // namespace

Dim scaled_size(Builder& b, const Dim& size, const Expr& scale) {
  b.require(computed(b, scale > 0), "expected scales above 0");
  if (scale->operation == Operation::constant) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(scale->bits));
    const float numerator = value * kScaleDenominator;
    if (value <= kLargestExactScale && std::floor(numerator) == numerator)
      return floor_div(size * static_cast<int64_t>(numerator), kScaleDenominator);
  }
  // In f32, as the scale is: 0.7 takes 10 to 7, although the f32 nearest to it is a little less.
  return size_from(b, cast(size, DType::f32) * scale);
}

void keep_aspect_ratio(Builder& b, Value x, std::vector<ResizedAxis>& axes, Operation choice) {
  std::optional<Expr> common;
  for (const ResizedAxis& target : axes) {
    require_sizes(b, {target.size}, "the sizes");
    const Expr ratio = cast(target.size, DType::f32) / cast(x.dim(target.axis), DType::f32);
    common = common ? apply(choice, {*common, ratio}) : ratio;
  }
  for (ResizedAxis& target : axes) {
    target.scale = common;
    target.size = size_from(b, *common * cast(x.dim(target.axis), DType::f32) + 0.5);
  }
}

Value resize(Builder& b, Value x, std::vector<ResizedAxis> axes, const ResizeOptions& options) {
  const DType dtype = x.dtype();
  if (options.filter.kind != Interpolation::nearest) x = cast(b, x, interpolation_type(dtype));
  // The last axis is the one that needs gathers, so it goes first, while a tensor that grows is still small.
  std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
  for (const ResizedAxis& target : axes) {
    require_sizes(b, {target.size}, "the sizes");
    x = AxisResizer(b, x, target, options).resized();
  }
  if (is_integer(dtype) && x.dtype() != dtype) x = b.map(x.shape(), [&](const Dims& index) { return round(x[index]); });
  return b.stored_as(x, dtype);
}

}  // namespace pliant
