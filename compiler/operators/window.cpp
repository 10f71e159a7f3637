#include "compiler/operators/window.h"

#include <algorithm>

#include "compiler/operators/basic.h"

namespace pliant {
namespace {

// Whether the padding leaves a position to an axis of any length but 0.
Dim fits_any_input(const WindowAxis& axis) { return less_equal(axis.extent() - 1, axis.before + axis.after); }

}  // namespace

void WindowAxis::split_padding(const Dim& total, SamePadding same) {
  before = same == SamePadding::extra_after ? floor_div(total, 2) : total - floor_div(total, 2);
  after = total - before;
}

Dims Window::each(Dim WindowAxis::* field) const {
  Dims values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*field);
  return values;
}

Dims Window::places(const Dims& position, const Dims& tap) const {
  Dims values;
  for (int64_t i = 0; i < rank(); ++i) values.push_back(axes[i].place(position[i], tap[i]));
  return values;
}

Dims spatial_shape(Value x) {
  if (x.rank() < 3)
    throw Error(ErrorCode::model, "expected a batch, channels and at least one more axis, found {}", x.type());
  return part_of(x.shape(), 2, x.rank());
}

Window slide(Builder& b, Window window, const Dims& sizes) {
  for (int64_t i = 0; i < window.rank(); ++i) {
    WindowAxis& axis = window.axes[i];
    b.require(less_equal(1, axis.kernel), "expected a kernel size of at least 1, found {}", {axis.kernel});
    axis.taps = axis.kernel;
    if (window.same != SamePadding::none) {
      axis.positions = ceil_div(sizes[i], axis.stride);
      axis.split_padding(max((axis.positions - 1) * axis.stride + axis.extent() - sizes[i], 0), window.same);
      continue;
    }
    const Dim padded = axis.before + sizes[i] + axis.after;
    const int64_t slack = window.ceil_mode || window.overhang != Overhang::refused ? axis.stride - 1 : 0;
    const Dim least_size = max(axis.extent() - slack - axis.before - axis.after, 1);
    const Dim always_fits = fits_any_input(axis);
    b.require(either(always_fits, less_equal(least_size, sizes[i])),
              fmt::format("expected axis {} to hold a window of {{}}, found {{}} elements with its padding", i + 2),
              {axis.extent(), padded});
    if (window.ceil_mode) {
      axis.positions =
          min(ceil_div(padded - axis.extent(), axis.stride) + 1, ceil_div(axis.before + sizes[i], axis.stride));
      continue;
    }
    axis.positions = floor_div(padded - axis.extent(), axis.stride) + 1;
    if (slack == 0 || always_fits == 1) continue;
    axis.positions = max(axis.positions, 1);
    axis.taps = min(axis.kernel, ceil_div(padded, axis.dilation));
  }
  return window;
}

Value channels_last(Builder& b, Value x) { return move_axis(b, x, 1, -1); }
Value channels_first(Builder& b, Value x) { return move_axis(b, x, -1, 1); }

Value pad_for(Builder& b, Value x, const Window& window, const Expr& filler) {
  Dims shape = x.shape();
  std::vector<int64_t> padded_axes;
  for (int64_t i = 1; i <= window.rank(); ++i) {
    const WindowAxis& axis = window.axes[i - 1];
    shape[i] = axis.before + x.dim(i) + axis.after + (window.ceil_mode ? axis.stride - 1 : 0);
    if (axis.before != 0 || shape[i] != x.dim(i)) padded_axes.push_back(i);
  }
  if (padded_axes.empty()) return x;
  return b.map(shape, [&](Dims index) {
    Expr inside = constant(DType::boolean, 1);
    for (const int64_t i : padded_axes) {
      index[i] = index[i] - window.axes[i - 1].before;
      inside = inside & (Expr(index[i]) >= 0) & (Expr(index[i]) < x.dim(i));
    }
    const Expr element = load_if(inside, x, as_exprs(index));
    return cast(filler, x.dtype()) == constant(x.dtype(), 0) ? element : select(inside, element, filler);
  });
}

Dim flat_position(const Dims& shape, const Dims& index) {
  Dim position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

}  // namespace pliant
