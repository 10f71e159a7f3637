#pragma once

#include "compiler/operators/window.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import {

// An attribute with `count` values, none of them below `least`, which is also the default.
std::vector<int64_t> read_per_axis(OnnxNode& node, std::string_view name, int64_t count, int64_t least);

// From kernel_shape, strides, dilations, pads and auto_pad, for input 0. With `weights`, the kernel sizes are theirs.
Window read_window(OnnxNode& node, Value weights = {});

}  // namespace pliant::onnx_import
