#include "compiler/operators/pad.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

Dims padded_shape(Builder& b, Value x, const Dims& before, const Dims& after) {
  expect_count(before, x.rank(), "the padding before the axes");
  expect_count(after, x.rank(), "the padding after the axes");
  for (const Dim& amount : joined(before, after))
    b.require(both(less_equal(-kMaxElements, amount), less_equal(amount, kMaxElements)),
              "expected padding from -2^48 to 2^48, found {}", {amount});
  Dims shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(before[axis] + x.dim(axis) + after[axis]);
    if (before[axis].range().low < 0 || after[axis].range().low < 0)
      b.require(less_equal(0, shape[axis]), "cannot pad an axis of size {} by {} and {}",
                {x.dim(axis), before[axis], after[axis]});
  }
  return shape;
}

// The element of an axis that stands at `position`, which may be any distance outside it.
Dim source_of(const Dim& position, const Dim& size, Border border) {
  if (border == Border::edge) return clamp(position, 0, size - 1);
  if (border == Border::wrap) return mod(position, max(size, 1));
  const Dim period = max(2 * size - 2, 1), phase = mod(max(position, -position), period);
  return min(phase, period - phase);
}

}  // namespace

Value pad_with_value(Builder& b, Value x, const Dims& before, const Dims& after, const Expr& value) {
  const Expr outside = cast(value, x.dtype());
  return b.map(padded_shape(b, x, before, after), [&](Dims index) {
    Expr inside = constant(DType::boolean, 1);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      index[axis] = index[axis] - before[axis];
      if (before[axis].range().high > 0) inside = inside & (Expr(index[axis]) >= 0);
      if (after[axis].range().high > 0) inside = inside & (Expr(index[axis]) < x.dim(axis));
    }
    const Expr element = load_if(inside, x, as_exprs(index));
    return outside == constant_bits(x.dtype(), 0) ? element : select(inside, element, outside);
  });
}

Value pad_with_border(Builder& b, Value x, const Dims& before, const Dims& after, Border border) {
  const Dims shape = padded_shape(b, x, before, after);
  if (x.rank() == 0) return x;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const Dim kept = x.dim(axis) + min(before[axis], 0) + min(after[axis], 0);
    b.require(either(less(0, kept), both(equal(kept, 0), equal(shape[axis], 0))),
              "expected axis {} to keep an element to pad with, found {}", {axis, kept});
    x = narrow_axis(b, x, axis, -min(before[axis], 0), kept);
  }

  // The last axis is made in three parts, so that the middle one is a plain copy of each row.
  const int64_t last = x.rank() - 1;
  const auto part = [&](const Dim& size, const std::function<Dim(const Dim&)>& column) {
    return b.map(replaced(shape, last, size), [&](Dims index) {
      for (int64_t axis = 0; axis < last; ++axis)
        if (before[axis].range().high > 0 || after[axis].range().high > 0)
          index[axis] = source_of(index[axis] - max(before[axis], 0), x.dim(axis), border);
      return x[replaced(index, last, column(index[last]))];
    });
  };
  const Dim left = max(before[last], 0), width = x.dim(last);
  return b.concat({part(left, [&](const Dim& i) { return source_of(i - left, width, border); }),
                   part(width, [](const Dim& i) { return i; }),
                   part(max(after[last], 0), [&](const Dim& i) { return source_of(i + width, width, border); })},
                  last);
}

Value center_crop_pad(Builder& b, Value x, const Dims& shape) {
  expect_count(shape, x.rank(), "the shape");
  require_sizes(b, shape, "the shape");
  Dims before, after;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim growth = shape[axis] - x.dim(axis);
    before.push_back(select(less(growth, 0), -floor_div(-growth, 2), floor_div(growth, 2)));
    after.push_back(growth - before[axis]);
  }
  return pad_with_value(b, x, before, after, constant_bits(x.dtype(), 0));
}

}  // namespace pliant
