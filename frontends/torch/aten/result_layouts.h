#pragma once

#include "frontends/torch/aten/call.h"

// How PyTorch lays out the result of an operator, given the layouts of its operands.
namespace pliant::torch_import {

// The numbers of torch.contiguous_format and torch.preserve_format. Those above are channels-last.
inline constexpr int64_t kContiguousFormat = 0, kPreserveFormat = 1;

// The order of axes that a `memory_format` other than kPreserveFormat stands for.
AxisOrder order_of_format(int64_t format, int64_t rank);
// Whether PyTorch takes the tensor for a channels-last one, if that is known.
std::optional<bool> seems_channels_last(Context& context, const TensorRef& x);

Layout layout_of_result(const Call& call, Value result);
Layout layout_of_pointwise(Context& context, const Objects& operands, const Dims& shape);

}  // namespace pliant::torch_import
