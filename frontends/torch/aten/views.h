#pragma once

#include "frontends/torch/objects/context.h"

// Tensors that share their elements with another. Axes count from 0, and the caller has checked the bounds.
namespace pliant::torch_import {

TensorRef permuted(Context& context, const TensorRef& x, const std::vector<int64_t>& permutation);
TensorRef narrowed(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& size,
                   const Dim& step = 1);
TensorRef selected(Context& context, const TensorRef& x, int64_t axis, const Dim& position);
TensorRef viewed_as(Context& context, const TensorRef& x, const Dims& shape);
// Bounds may count from the end, and are clamped.
TensorRef sliced(Context& context, const TensorRef& x, int64_t axis, const Dim& start, const Dim& end, const Dim& step);

// `reshape` and `contiguous`, which share the elements only if the strides allow it.
TensorRef reshaped(Context& context, const TensorRef& x, const Dims& shape);
TensorRef packed_as(Context& context, const TensorRef& x, const AxisOrder& order);

}  // namespace pliant::torch_import
