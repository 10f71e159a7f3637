#include "compiler/operators/pooling.h"

#include <algorithm>
#include <cmath>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/stored_weights.h"

namespace pliant {
namespace {

using Finish = std::function<Expr(const Expr& reduced, const Dims& position)>;

// Works channels-last, as convolution does. `window` has been slid.
Value pool(Builder& b, Value x, const Window& window, Operation operation, const Expr& filler, const Finish& finish) {
  const Value source = channels_last(b, x);
  const Dims shape = joined(inserted(window.each(&WindowAxis::positions), 0, x.dim(0)), {x.dim(1)});
  return channels_first(b, b.map(shape, [&](const Dims& i) {
    const Dims position = part_of(i, 1, window.rank() + 1);
    const auto element = [&](const Dims& tap) {
      Dims index = joined(inserted(window.places(position, tap), 0, i[0]), {i.back()});
      Expr is_read = constant(DType::boolean, 1);
      for (int64_t n = 0; n < window.rank(); ++n) {
        const WindowAxis& axis = window.axes[n];
        const Dim place = index[1 + n] = index[1 + n] - axis.before;
        if (axis.taps != axis.kernel) is_read = is_read & (Expr(tap[n]) < axis.taps);
        if (axis.before != 0 || axis.after != 0 || window.ceil_mode)
          is_read = is_read & (Expr(place) >= 0) & (Expr(place) < x.dim(n + 2));
      }
      const Expr read = load_if(is_read, source, as_exprs(index));
      return cast(filler, x.dtype()) == constant(x.dtype(), 0) ? read : select(is_read, read, filler);
    };
    return finish(b.reduce(operation, window.each(&WindowAxis::kernel), element), position);
  }));
}

// How many of a window's taps fall in [low, high) of the padded axis.
Dim taps_within(const WindowAxis& axis, const Dim& position, const Dim& low, const Dim& high) {
  const auto first_from = [&](const Dim& edge) {
    return clamp(ceil_div(edge - axis.place(position, 0), axis.dilation), 0, axis.kernel);
  };
  return first_from(high) - first_from(low);
}

// A positive scale keeps the order of the codes, which are a quarter of the bytes to compare. Null if `x` has no such
// codes, or if a window may hold only padding.
Value max_pool_of_codes(Builder& b, Value x, const Window& window) {
  const std::optional<Dequantized> found = as_dequantized(b, x);
  const auto is_never_empty = [](const WindowAxis& axis) {
    return axis.dilation == 1 && proves_less_equal(axis.before + axis.after + 1, axis.kernel);
  };
  if (!is_byte_tensor(found, x, std::nullopt) || window.ceil_mode || !std::ranges::all_of(window.axes, is_never_empty))
    return {};
  const std::optional<Tensor> scale = b.constant_value(b.scalar(found->scale));
  if (!scale || !std::isnormal(scale->elements<float>()[0]) || scale->elements<float>()[0] < 0) return {};
  const Value largest = max_pool(b, b.map(x.shape(), [&](const Dims& i) { return at_index(found->code, i); }), window);
  return b.map(largest.shape(), [&](const Dims& i) {
    return (cast(largest[i], DType::f32) - cast(found->zero, DType::f32)) * found->scale;
  });
}

}  // namespace

Value max_pool(Builder& b, Value x, const Window& window) {
  if (const Value pooled = max_pool_of_codes(b, x, window)) return pooled;
  return pool(b, x, slide(b, window, spatial_shape(x)), Operation::reduce_max, lowest(x.dtype()),
              [](const Expr& largest, const Dims&) { return largest; });
}

Value max_pool_indices(Builder& b, Value x, Value maxima, const Window& window, bool is_column_major) {
  const Dims sizes = spatial_shape(x);
  const Window slid = slide(b, window, sizes);
  return b.map(maxima.shape(), [&](const Dims& i) {
    Expr position = b.reduce(Operation::reduce_min, slid.each(&WindowAxis::kernel), [&](const Dims& tap) {
      Dims place = slid.places(part_of(i, 2, x.rank()), tap);
      Expr inside = constant(DType::boolean, 1);
      for (int64_t n = 0; n < slid.rank(); ++n) {
        place[n] = place[n] - slid.axes[n].before;
        inside = inside & (Expr(place[n]) >= 0) & (Expr(place[n]) < sizes[n]);
      }
      const Expr element = load_if(inside, x, as_exprs(joined({i[0], i[1]}, place)));
      return select(inside & (equal(element, maxima[i]) | is_nan(element)), flat_position(sizes, place),
                    product(sizes));
    });
    if (is_column_major) {
      Expr mirrored = Dim(0);
      for (size_t n = sizes.size(); n-- > 0; position = position / sizes[n])
        mirrored = mirrored * sizes[n] + rem(position, sizes[n]);
      position = mirrored;
    }
    return position + (i[0] * x.dim(1) + i[1]) * product(sizes);
  });
}

Value average_pool(Builder& b, Value x, const Window& window, bool counts_padding) {
  const Window slid = slide(b, window, spatial_shape(x));
  return pool(b, x, slid, Operation::reduce_sum, 0, [&](const Expr& sum, const Dims& position) {
    Expr count = Dim(1);
    for (int64_t n = 0; n < slid.rank(); ++n) {
      const WindowAxis& axis = slid.axes[n];
      const Dim end = axis.before + x.dim(n + 2);
      if (!slid.ceil_mode && (counts_padding || (axis.before == 0 && axis.after == 0)))
        count = count * (counts_padding && slid.overhang == Overhang::padded ? axis.kernel : axis.taps);
      else
        count = count * (counts_padding ? taps_within(axis, position[n], 0, end + axis.after)
                                        : taps_within(axis, position[n], axis.before, end));
    }
    return sum / cast(count, sum.type());
  });
}

Value lp_pool(Builder& b, Value x, const Window& window, double p) {
  if (!(p > 0)) throw Error(ErrorCode::model, "expected p to be above 0, found {}", p);
  const Value powers = b.map(x.shape(), [&](const Dims& i) { return p == 2 ? x[i] * x[i] : pow(abs(x[i]), p); });
  return pool(b, powers, slide(b, window, spatial_shape(x)), Operation::reduce_sum, 0,
              [&](const Expr& sum, const Dims&) { return p == 2 ? sqrt(sum) : pow(sum, 1 / p); });
}

Value max_unpool(Builder& b, Value x, Value indices, const Dims& shape) {
  require_shape(b, indices, x.shape(), "the indices");
  require_between(b, indices, 0, product(shape) - 1, "the indices");
  const Value zeros = fill(b, {product(shape)}, constant(x.dtype(), 0));
  return b.reshape(b.update(zeros, x.shape(),
                            [&](const Dims& i, Value) {
                              return Builder::Assignment{{b.checked(indices[i], product(shape))}, x[i]};
                            }),
                   shape);
}

Value fold_patches(Builder& b, Value patches, const Window& window, const Dims& sizes) {
  expect_rank(patches, 3, "the patches");
  const Window slid = slide(b, window, sizes);
  const Dims kernel = slid.each(&WindowAxis::kernel), positions = slid.each(&WindowAxis::positions);
  const Dim channels = floor_div(patches.dim(1), product(kernel));
  require_shape(b, patches, {patches.dim(0), channels * product(kernel), product(positions)}, "the patches");
  return b.map(joined({patches.dim(0), max(channels, 0)}, sizes), [&](const Dims& i) {
    return b.reduce(patches.dtype() == DType::boolean ? Operation::reduce_max : Operation::reduce_sum, kernel,
                    [&](const Dims& tap) {
                      Dims position;
                      Expr exists = constant(DType::boolean, 1);
                      for (int64_t n = 0; n < slid.rank(); ++n) {
                        const WindowAxis& axis = slid.axes[n];
                        const Dim start = i[n + 2] + axis.before - tap[n] * axis.dilation;
                        const Expr at = position.emplace_back(floor_div(start, axis.stride));
                        exists = exists & equal(Expr(mod(start, axis.stride)), 0) & (at >= 0) & (at < axis.positions);
                      }
                      return load_if(exists, patches,
                                     {i[0], i[1] * product(kernel) + flat_position(kernel, tap),
                                      flat_position(positions, position)});
                    });
  });
}

}  // namespace pliant
