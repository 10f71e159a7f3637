#include "frontends/onnx/operators/window_attributes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/operators/basic.h"

namespace pliant::onnx_import {

std::vector<int64_t> read_per_axis(OnnxNode& node, std::string_view name, int64_t count, int64_t least) {
  constexpr int64_t kMost = INT32_MAX;  // Keeps the products of two of them exact.
  std::vector<int64_t> values = node.integers(name);
  if (values.empty()) values.assign(count, least);
  if (std::ssize(values) != count || std::ranges::min(values) < least || std::ranges::max(values) > kMost)
    throw Error(ErrorCode::model, "expected {} to hold {} numbers from {} to {}, found {}", name, count, least, kMost,
                values);
  return values;
}

Window read_window(OnnxNode& node, Value weights) {
  const int64_t rank = std::ssize(spatial_shape(node.input(0)));
  const bool has_kernel = !node.integers("kernel_shape").empty();
  if (!has_kernel && !weights) throw Error(ErrorCode::model, "the attribute kernel_shape is required");
  if (weights) expect_rank(weights, rank + 2, "the weights");
  const auto kernel = read_per_axis(node, "kernel_shape", rank, 1), strides = read_per_axis(node, "strides", rank, 1),
             dilations = read_per_axis(node, "dilations", rank, 1);
  std::vector<int64_t> pads = read_per_axis(node, "pads", 2 * rank, 0);

  Window window;
  const std::string padding = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (padding.starts_with("SAME"))
    window.same = padding == "SAME_UPPER" ? SamePadding::extra_after : SamePadding::extra_before;
  if (padding != "NOTSET" && !padding.empty() && std::ranges::max(pads) > 0) {
    if (weights) throw Error(ErrorCode::model, "expected either auto_pad or pads, found {} and {}", padding, pads);
    std::ranges::fill(pads, 0);  // As in ONNX Runtime's pools.
  }
  for (int64_t i = 0; i < rank; ++i) {
    if (weights && has_kernel)
      node.b.require_equal(kernel[i], weights.dim(i + 2),
                           "expected weights of the size {} that kernel_shape gives, found {}");
    window.axes.push_back({.kernel = weights ? weights.dim(i + 2) : kernel[i],
                           .stride = strides[i],
                           .dilation = dilations[i],
                           .before = pads[i],
                           .after = pads[rank + i]});
  }
  return window;
}

}  // namespace pliant::onnx_import
