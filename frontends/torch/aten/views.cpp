#include "frontends/torch/aten/views.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/slice.h"

namespace pliant::torch_import {

TensorRef permuted(Context& context, const TensorRef& x, const std::vector<int64_t>& permutation) {
  const Dims old = context.shape(x);
  Dims shape;
  for (const int64_t axis : permutation) shape.push_back(old[axis]);
  const auto source = [permutation](const Dims& index) {
    Dims original(index.size());
    for (size_t axis = 0; axis < index.size(); ++axis) original[permutation[axis]] = index[axis];
    return original;
  };
  return context.view(x, {shape, source});
}

TensorRef narrowed(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& size,
                   const Dim& step) {
  const Dims shape = context.shape(x);
  if (size == shape[axis] && step == 1) return viewed_as(context, x, shape);
  const auto source = [=](const Dims& index) { return replaced(index, axis, start + index[axis] * step); };
  return context.view(x, {replaced(shape, axis, size), source});
}

TensorRef selected(Context& context, const TensorRef& x, int64_t axis, const Dim& position) {
  const Dims shape = context.shape(x);
  const auto source = [=](const Dims& index) { return inserted(index, axis, position); };
  return context.view(x, {removed(shape, axis), source});
}

TensorRef viewed_as(Context& context, const TensorRef& x, const Dims& shape) {
  // As a strided step, an unchanged shape joins its neighbours in one update when it is written through.
  if (shape == context.shape(x)) return context.view(x, {shape, std::identity()});
  return context.view(x, {shape});
}

TensorRef reshaped(Context& context, const TensorRef& x, const Dims& shape) {
  if (x.is_complex) return reshaped(context, x.as_real(), joined(shape, {2})).as_complex();
  const Layout layout = context.layout(x);
  const Dims old = context.shape(x);
  TensorRef view = viewed_as(context, x, shape);
  if (layout == Layout::dense() || shape == old) return view;
  if (!layout.is_known()) return context.perhaps_copy(x, context.read(view));
  const Dim shares = can_view(layout, old, shape);
  return context.copy_unless(shares, view, view_or_dense(shares, context.layout(view), shape));
}

TensorRef packed_as(Context& context, const TensorRef& x, const AxisOrder& order) {
  if (x.is_complex)
    return packed_as(context, x.as_real(),
                     order.empty() ? order : inserted(order, std::ssize(order), std::ssize(order)))
        .as_complex();
  const Layout layout = context.layout(x), wanted = Layout::packed(order);
  if (layout == wanted) return x;
  if (!layout.is_known()) return context.perhaps_copy(x, context.read_any_rank(x), wanted);
  return context.copy_unless(lies_packed(layout, context.shape(x), order), x, wanted);
}

TensorRef sliced(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& end,
                 const Dim& step) {
  context.b.require(less(0, step), "expected a step above 0, found {}", {step});
  const Progression taken = progression(context.b, context.shape(x)[axis], start, end, step);
  return narrowed(context, x, axis, taken.first, taken.count, taken.step);
}

}  // namespace pliant::torch_import
