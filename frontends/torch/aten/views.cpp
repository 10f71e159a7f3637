#include "frontends/torch/aten/views.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/slice.h"

namespace pliant::torch_import {
namespace {

// Cutting keeps a dense tensor dense only along the first axis that has more than one element.
Strides after_cut(const TensorRef& x, const Dims& shape, int64_t axis) {
  return x.strides == Strides::dense && product(part_of(shape, 0, axis)) == 1 ? Strides::dense : Strides::unknown;
}

}  // namespace

TensorRef permuted(Context& context, const TensorRef& x, const std::vector<int64_t>& permutation) {
  const Dims old = context.shape(x);
  Dims shape;
  std::vector<int64_t> long_axes, possibly_long_axes;
  for (const int64_t axis : permutation) {
    shape.push_back(old[axis]);
    if (old[axis].range().low > 1) long_axes.push_back(axis);
    if (old[axis] != 1) possibly_long_axes.push_back(axis);
  }
  Strides strides = Strides::unknown;
  if (x.strides == Strides::dense && !std::ranges::is_sorted(long_axes)) strides = Strides::permuted;
  if (std::ranges::is_sorted(possibly_long_axes)) strides = x.strides;
  const auto source = [permutation](const Dims& index) {
    Dims original(index.size());
    for (size_t axis = 0; axis < index.size(); ++axis) original[permutation[axis]] = index[axis];
    return original;
  };
  return context.view(x, {shape, source}, strides);
}

TensorRef narrowed(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& size,
                   const Dim& step) {
  const Dims shape = context.shape(x);
  if (size == shape[axis] && step == 1) return viewed_as(context, x, shape);
  const auto source = [=](const Dims& index) { return replaced(index, axis, start + index[axis] * step); };
  return context.view(x, {replaced(shape, axis, size), source},
                      step == 1 ? after_cut(x, shape, axis) : Strides::unknown);
}

TensorRef selected(Context& context, const TensorRef& x, int64_t axis, const Dim& position) {
  const Dims shape = context.shape(x);
  const auto source = [=](const Dims& index) { return inserted(index, axis, position); };
  return context.view(x, {removed(shape, axis), source}, after_cut(x, shape, axis));
}

TensorRef viewed_as(Context& context, const TensorRef& x, const Dims& shape) {
  // As a strided step, an unchanged shape joins its neighbours in one update when it is written through.
  if (shape == context.shape(x)) return context.view(x, {shape, std::identity()}, x.strides);
  return context.view(x, {shape}, x.strides);
}

TensorRef sliced(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& end,
                 const Dim& step) {
  context.b.require(less(0, step), "expected a step above 0, found {}", {step});
  const Progression taken = progression(context.b, context.shape(x)[axis], start, end, step);
  return narrowed(context, x, axis, taken.first, taken.count, taken.step);
}

}  // namespace pliant::torch_import
