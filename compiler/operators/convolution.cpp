// Convolution works channels-last: each output position is a row of patches, times the weights as a packed matrix.
#include "compiler/operators/convolution.h"

#include <algorithm>

#include "compiler/lowering/layout.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

constexpr int64_t kMostCallsForLayer = 8;

// Weights as [groups, kernel..., inputs, outputs], counting the channels of one group, and bias as [groups, outputs].
struct Filters {
  Value weights;
  Value bias;

  Dim groups() const { return weights.dim(0); }
  Dim inputs() const { return weights.dim(-2); }
  Dim outputs() const { return weights.dim(-1); }
  Dim depth() const { return product(part_of(weights.shape(), 1, weights.rank() - 1)); }
};

Dims around(const Dim& first, const Dims& middle, const Dims& last) { return joined(inserted(middle, 0, first), last); }

void check_operands(Value x, Value weights, Value bias, int64_t groups) {
  expect_rank(weights, x.rank(), "the weights");
  if (groups < 1) throw Error(ErrorCode::model, "expected at least 1 group, found {}", groups);
  for (const Value operand : {weights, bias})
    if (operand && operand.dtype() != x.dtype())
      throw Error(ErrorCode::model, "expected {} weights and bias, found {}", x.dtype(), operand.type());
}

Dim share_of_group(Builder& b, const Dim& channels, int64_t groups) {
  b.require(equal(mod(channels, groups), 0), "expected channels that divide into {} groups, found {}",
            {groups, channels});
  return floor_div(channels, groups);
}

Filters grouped_filters(Builder& b, Value x, Value weights, Value bias, int64_t groups) {
  b.require_equal(weights.dim(1) * groups, x.dim(1), "expected {} input channels for these weights, found {}");
  const Dim outputs = share_of_group(b, weights.dim(0), groups);
  if (bias) require_shape(b, bias, {weights.dim(0)}, "the bias");
  const int64_t rank = weights.rank();
  return {b.map(around(groups, spatial_shape(weights), {weights.dim(1), outputs}),
                [&](const Dims& i) {
                  return weights[joined({i[0] * outputs + i[rank], i[rank - 1]}, part_of(i, 1, rank - 1))];
                }),
          bias ? b.reshape(bias, {groups, outputs}) : bias};
}

// [batch, rows, depth] by the filters, where the batch is their groups unless they have only one.
Value multiply(Builder& b, Value rows, const Filters& filters) {
  const Value right =
      broadcast_to(b, b.reshape(filters.weights, {filters.groups(), filters.depth(), filters.outputs()}),
                   {rows.dim(0), filters.depth(), filters.outputs()});
  const Value addend =
      filters.bias ? broadcast_to(b, unsqueeze(b, filters.bias, 1), replaced(rows.shape(), 2, filters.outputs()))
                   : Value();
  return has_matrix_kernel(rows.dtype(), right.dtype()) ? b.matmul(rows, right, addend)
                                                        : matmul(b, rows, right, addend);
}

// These take `patches` [groups, N, positions..., depth...] or `padded` [N, spatial..., C], and give
// [N, positions..., groups, outputs].

Value multiply_patches(Builder& b, Value patches, const Filters& filters, const Window& window) {
  const Dims rows = part_of(patches.shape(), 1, window.rank() + 2);
  const Value result = multiply(b, b.reshape(patches, {filters.groups(), product(rows), filters.depth()}), filters);
  return move_axis(b, b.reshape(result, around(filters.groups(), rows, {filters.outputs()})), 0, -2);
}

Value convolve_patches(Builder& b, Value padded, const Filters& filters, const Window& window) {
  const int64_t rank = window.rank();
  const Dims shape = joined({filters.groups(), padded.dim(0)},
                            joined(window.each(&WindowAxis::positions), part_of(filters.weights.shape(), 1, rank + 2)));
  const Value patches = b.map(shape, [&](const Dims& i) {
    const Dims places = window.places(part_of(i, 2, rank + 2), part_of(i, rank + 2, 2 * rank + 2));
    return padded[around(i[1], places, {i[0] * filters.inputs() + i.back()})];
  });
  return multiply_patches(b, patches, filters, window);
}

// The kernels compute the places of the padding too, so those must stay far from overflow.
bool kernel_can_pad(const Window& window) {
  constexpr int64_t kFar = 1 << 20;
  const auto is_near = [&](const Dim& dim) { return dim.range().low > -kFar && dim.range().high < kFar; };
  return std::ranges::all_of(window.axes, [&](const WindowAxis& axis) {
    return axis.stride < kFar && axis.dilation < kFar &&
           (window.same != SamePadding::none || (is_near(axis.before) && is_near(axis.after)));
  });
}

// Takes `x` [N, spatial..., C] without its padding. `weights` are as Builder::convolve takes them.
Value convolve_in_place(Builder& b, Value x, Value weights, Value bias, const Window& window, const Expr& filler) {
  const bool is_padded_first = x.dtype() != DType::f32 || !kernel_can_pad(window);
  if (is_padded_first) x = pad_for(b, x, window, filler);
  std::vector<Sliding> sliding;
  sliding.reserve(window.axes.size());
  for (const WindowAxis& axis : window.axes)
    sliding.push_back({axis.kernel, axis.stride, axis.dilation, is_padded_first ? 0 : axis.before});
  // Flattening makes the channels adjacent, and copies only an input whose channels are not.
  const Value flat = b.reshape(x, {product(x.shape())});
  const Dim groups = weights.rank() == 2 ? 1 : weights.dim(0), run = floor_div(x.dim(-1), groups);
  const Value grouped = b.map(inserted(replaced(x.shape(), x.rank() - 1, run), 1, groups), [&](const Dims& i) {
    return flat[{flat_position(x.shape(), replaced(removed(i, 1), x.rank() - 1, i[1] * run + i.back()))}];
  });
  return b.convolve(grouped, sliding, window.each(&WindowAxis::positions), weights, bias);
}

Value convolve_depthwise(Builder& b, Value padded, const Filters& filters, const Window& window) {
  // Flattening copies the weights, so that their channels are adjacent too.
  const Value by_tap = move_axis(b, pick(b, filters.weights, -2, 0), 0, -1);
  const Value flat = b.reshape(by_tap, {product(by_tap.shape())});
  const int64_t rank = window.rank();
  const Dims shape = around(padded.dim(0), window.each(&WindowAxis::positions), {filters.outputs(), filters.groups()});
  const Value result = b.map(shape, [&](const Dims& i) {
    const Dim &output = i[rank + 1], &channel = i[rank + 2];
    const Expr sum = b.sum(window.each(&WindowAxis::kernel), [&](const Dims& tap) {
      const Expr element = padded[around(i[0], window.places(part_of(i, 1, rank + 1), tap), {channel})];
      const Expr weight = flat[{flat_position(by_tap.shape(), joined(tap, {output, channel}))}];
      return element.type() == weight.type() ? element * weight : cast(element, DType::i32) * cast(weight, DType::i32);
    });
    return filters.bias ? sum + filters.bias[{channel, output}] : sum;
  });
  return move_axis(b, result, -1, -2);
}

// The kernel gives each channel one output, so it is called for each of them.
Value convolve_depthwise_in_place(Builder& b, Value x, const Filters& filters, const Window& window) {
  const Dims shape{filters.depth(), filters.groups()};
  Values outputs;
  for (int64_t output = 0; output < filters.outputs().constant_term(); ++output) {
    // Flattening copies the weights, so that their channels are adjacent too.
    const Value flat = b.reshape(move_axis(b, pick(b, filters.weights, -1, output), 0, -1), {product(shape)});
    const Value weights = b.map(shape, [&](const Dims& i) { return flat[{flat_position(shape, i)}]; });
    const Value bias = filters.bias ? unsqueeze(b, pick(b, filters.bias, 1, output), 0) : Value();
    outputs.push_back(convolve_in_place(b, x, weights, bias, window, 0));
  }
  return move_axis(b, b.concat(outputs, -2), -1, -2);
}

// The same, from `x` [N, C, spatial...].
Value convolve(Builder& b, Value x, const Filters& filters, const Window& window, const Expr& filler = 0) {
  constexpr int64_t kFewestDepthwiseChannels = 8;  // A map of fewer has its vectors along the positions.
  x = channels_last(b, x);
  const bool has_kernel = has_matrix_kernel(x.dtype(), filters.weights.dtype()) && window.rank() <= matrix::kWindowAxes;
  const bool is_words = x.dtype() == DType::u32 && filters.weights.dtype() == DType::i32;
  if (filters.groups() != 1 && filters.inputs() == 1 && !is_words) {
    const int64_t outputs = filters.outputs().constant().value_or(0);
    if (has_kernel && x.dtype() == DType::f32 && outputs >= 1 && outputs <= kMostCallsForLayer &&
        filters.groups().range().high >= kFewestDepthwiseChannels)
      return convolve_depthwise_in_place(b, x, filters, window);
    return convolve_depthwise(b, pad_for(b, x, window, filler), filters, window);
  }
  const auto is_point = [](const WindowAxis& axis) { return axis.kernel == 1 && axis.stride == 1; };
  const bool is_plain_matmul = filters.groups() == 1 && std::ranges::all_of(window.axes, is_point);
  if (!has_kernel || is_plain_matmul) return convolve_patches(b, pad_for(b, x, window, filler), filters, window);
  return convolve_in_place(b, x, b.reshape(filters.weights, {filters.groups(), filters.depth(), filters.outputs()}),
                           filters.bias, window, filler);
}

// [N, positions..., groups, outputs] as [N, channels, positions...].
Value merge_groups(Builder& b, Value x) {
  return channels_first(b, b.reshape(x, joined(part_of(x.shape(), 0, x.rank() - 2), {x.dim(-2) * x.dim(-1)})));
}

// The plain convolution whose outputs are the `stride` phases of a transposed one. Position 0 holds element `before`.
WindowAxis phase_window(const WindowAxis& axis, const Dim& size) {
  WindowAxis phases{.kernel = axis.kernel, .dilation = axis.dilation};
  if (axis.stride != 1) phases = {.kernel = ceil_div(axis.extent(), axis.stride)};
  const Dim first = floor_div(axis.before, axis.stride);
  phases.positions = ceil_div(axis.before + axis.positions, axis.stride) - first;
  phases.before = phases.extent() - 1 - first;
  phases.after = phases.positions + first - size;
  return phases;
}

// Filters whose outputs are [phases..., M / groups].
Filters phase_filters(Builder& b, Value weights, Value bias, const Window& window, const Window& phases,
                      int64_t groups) {
  const int64_t rank = window.rank();
  const Dim inputs = share_of_group(b, weights.dim(0), groups);
  Dims outputs;
  for (const WindowAxis& axis : window.axes) outputs.emplace_back(axis.stride);
  outputs.push_back(weights.dim(1));
  const Dims leading = around(groups, phases.each(&WindowAxis::kernel), {inputs});
  const Value spread = b.map(joined(leading, outputs), [&](const Dims& i) {
    Exprs index{i[0] * inputs + i[rank + 1], i.back()};
    Expr exists = constant(DType::boolean, 1);
    for (int64_t n = 0; n < rank; ++n) {
      const WindowAxis &axis = window.axes[n], &phase = phases.axes[n];
      const Dim place = (phase.kernel - 1 - i[1 + n]) * phase.dilation * axis.stride + i[rank + 2 + n];
      exists = exists & (Expr(place) < axis.extent()) & equal(Expr(mod(place, axis.dilation)), 0);
      index.emplace_back(floor_div(place, axis.dilation));
    }
    return load_if(exists, weights, index);
  });
  Filters filters{.weights = b.reshape(spread, joined(leading, {product(outputs)}))};
  if (bias) {
    require_shape(b, bias, {weights.dim(1) * groups}, "the bias");
    const Value repeated =
        b.map(inserted(outputs, 0, groups), [&](const Dims& i) { return bias[{i[0] * weights.dim(1) + i.back()}]; });
    filters.bias = b.reshape(repeated, {groups, product(outputs)});
  }
  return filters;
}

// If the stride does not divide the kernel, the first tap of some phases has only zeros. With enough outputs to fill
// the tiles, each phase is then a convolution of its own.
Value convolve_phases(Builder& b, Value x, const Filters& filters, const Window& window, const Window& phases) {
  Dims strides;
  bool has_zeros = false, can_split = filters.groups() == 1 && x.dtype() == DType::f32;
  for (const WindowAxis& axis : window.axes) {
    strides.emplace_back(axis.stride);
    can_split &= axis.dilation == 1 && axis.kernel.constant() >= axis.stride && axis.stride <= kMostCallsForLayer;
    has_zeros |= mod(axis.kernel, axis.stride) != 0;
  }
  const int64_t count = can_split ? product(strides).constant_term() : 0;
  if (!can_split || !has_zeros || count > kMostCallsForLayer ||
      filters.outputs().constant() < count * matrix::kPanelWidth)
    return convolve(b, x, filters, phases);
  const Dim outputs = floor_div(filters.outputs(), count);
  Values parts;
  for (int64_t phase = 0; phase < count; ++phase) {
    const auto own_part = [&](Value all) { return all ? narrow_axis(b, all, -1, outputs * phase, outputs) : all; };
    Filters own{own_part(filters.weights), own_part(filters.bias)};
    Window own_window = phases;
    for (int64_t n = 0; const Dim& place : unravelled(phase, strides)) {
      WindowAxis& axis = own_window.axes[n++];
      if (less((axis.kernel - 1) * strides[n - 1] + place, window.axes[n - 1].kernel) == 1) continue;
      axis.kernel = axis.kernel - 1;
      axis.before = axis.before - 1;
      own.weights = narrow_axis(b, own.weights, n, 1, axis.kernel);
    }
    parts.push_back(convolve(b, x, own, own_window));
  }
  return b.concat(parts, -1);
}

// x[n, channel] between its elements, with zeros around them.
Expr interpolate(Value x, const Dim& n, const Dim& channel, const Exprs& place) {
  Expr sum = constant(x.dtype(), 0);
  for (size_t corner = 0; corner < size_t{1} << place.size(); ++corner) {
    Exprs index{n, channel};
    Expr weight = constant(x.dtype(), 1), inside = constant(DType::boolean, 1);
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const Expr neighbour = floor(place[axis]) + (corner >> axis & 1U);
      const Expr position = index.emplace_back(cast(neighbour, DType::i64));
      weight = weight * (1 - abs(place[axis] - neighbour));
      inside = inside & (position >= 0) & (position < x.dim(axis + 2));
    }
    sum = sum + select(inside, weight * load_if(inside, x, index), 0);
  }
  return sum;
}

}  // namespace

Value convolution(Builder& b, Value x, Value weights, Value bias, const Window& window, int64_t groups) {
  check_operands(x, weights, bias, groups);
  const Filters filters = grouped_filters(b, x, weights, bias, groups);
  if (const Value y = convolution_of_dequantized(b, x, weights, window, groups))
    return bias ? b.map(y.shape(), [&](const Dims& i) { return y[i] + bias[{i[1]}]; }) : y;
  return merge_groups(b, convolve(b, x, filters, slide(b, window, spatial_shape(x))));
}

Value byte_convolution(Builder& b, Value x, const Expr& filler, Value weights, const Window& window, int64_t groups) {
  const Filters filters = grouped_filters(b, x, weights, {}, groups);
  return merge_groups(b, convolve(b, x, filters, slide(b, window, spatial_shape(x)), filler));
}

Value transposed_convolution(Builder& b, Value x, Value weights, Value bias, const Window& window, int64_t groups) {
  check_operands(x, weights, bias, groups);
  b.require_equal(weights.dim(0), x.dim(1), "expected {} input channels for these weights, found {}");
  const int64_t rank = window.rank();
  Window phases;
  Dims strides;
  for (int64_t n = 0; n < rank; ++n) {
    const WindowAxis& axis = window.axes[n];
    b.require(less_equal(1, axis.kernel), "expected a kernel size of at least 1, found {}", {axis.kernel});
    b.require(less_equal(0, axis.positions), "expected padding that leaves an output, found a size of {}",
              {axis.positions});
    phases.axes.push_back(phase_window(axis, x.dim(n + 2)));
    strides.emplace_back(axis.stride);
  }
  const Value mixed = convolve_phases(b, x, phase_filters(b, weights, bias, window, phases, groups), window, phases);

  // Each phase goes next to its position. Along one axis, with one group, it is there already.
  const Value split = b.reshape(mixed, joined(part_of(mixed.shape(), 0, rank + 2), joined(strides, {weights.dim(1)})));
  std::vector<int64_t> order{0};
  Dims shape{x.dim(0)};
  for (int64_t n = 0; n < rank; ++n) {
    order.insert(order.end(), {1 + n, rank + 2 + n});
    shape.push_back(phases.axes[n].positions * strides[n]);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  Value result = b.reshape(transpose(b, split, order), joined(shape, {weights.dim(1) * groups}));
  for (int64_t n = 0; n < rank; ++n)
    result = narrow_axis(b, result, 1 + n, mod(window.axes[n].before, strides[n]), window.axes[n].positions);
  return channels_first(b, result);
}

Value deformable_convolution(Builder& b, Value x, Value weights, Value bias, Value offsets, Value mask,
                             const Window& window, int64_t groups, int64_t offset_groups) {
  check_operands(x, weights, bias, groups);
  const Filters filters = grouped_filters(b, x, weights, bias, groups);
  if (offset_groups < 1) throw Error(ErrorCode::model, "expected at least 1 offset group, found {}", offset_groups);
  const Dim channels = share_of_group(b, x.dim(1), offset_groups);
  const Window slid = slide(b, window, spatial_shape(x));
  const int64_t rank = slid.rank();
  const Dims positions = slid.each(&WindowAxis::positions), kernel = slid.each(&WindowAxis::kernel);
  const Dims taps = inserted(kernel, 0, offset_groups);
  require_shape(b, offsets, joined({x.dim(0), product(taps) * rank}, positions), "the offsets");
  if (mask) require_shape(b, mask, joined({x.dim(0), product(taps)}, positions), "the mask");

  const Dims leading = around(x.dim(0), positions, kernel);
  const Value samples = b.map(joined(leading, {offset_groups, channels}), [&](const Dims& i) {
    const Dims position = part_of(i, 1, rank + 1), tap = part_of(i, rank + 1, 2 * rank + 1);
    const Dim &group = i[2 * rank + 1], number = flat_position(taps, inserted(tap, 0, group));
    Exprs place;
    for (int64_t n = 0; n < rank; ++n)
      place.push_back(cast(slid.axes[n].place(position[n], tap[n]) - slid.axes[n].before, x.dtype()) +
                      offsets[joined({i[0], number * rank + n}, position)]);
    const Expr sample = interpolate(x, i[0], group * channels + i.back(), place);
    return mask ? sample * mask[joined({i[0], number}, position)] : sample;
  });
  const Value patches = move_axis(b, b.reshape(samples, joined(leading, {groups, filters.inputs()})), -2, 0);
  return merge_groups(b, multiply_patches(b, patches, filters, slid));
}

}  // namespace pliant
