#pragma once

#include "vm/core/tensor.h"

namespace pliant::server {

// The `count` largest elements, from the largest down, as the strings SCORE:INDEX or SCORE:INDEX:LABEL. With a batch
// axis, each item has its own. Throws an input error for a type that has no such order.
Tensor top_classes(const Tensor& scores, uint64_t count, bool has_batch_axis, std::span<const std::string> labels);

}  // namespace pliant::server
