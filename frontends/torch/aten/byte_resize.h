#pragma once

#include "compiler/builder/builder.h"

namespace pliant::torch_import {

struct ByteResize {
  bool is_cubic = false;
  bool aligns_corners = false;
  bool antialias = false;
};

// One pass of PyTorch's linear or cubic interpolation of a uint8 image, which has weights of 16 bits and gives bytes
// again. `factor` is an f64, if the user gave one and it is to place the elements.
Value resize_bytes(Builder& b, Value x, int64_t axis, const Dim& size, const std::optional<Expr>& factor,
                   const ByteResize& options);

}  // namespace pliant::torch_import
