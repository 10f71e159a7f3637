#include "compiler/operators/pooling.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/window_attributes.h"

namespace pliant::onnx_import::pooling_family {
namespace {

Window read_pool(OnnxNode& node) {
  Window window = read_window(node);
  window.ceil_mode = node.flag("ceil_mode");
  // As in ONNX Runtime, whose averages count the overhang as padding before opset 19.
  window.overhang = node.opset < 19 ? Overhang::padded : Overhang::clipped;
  return window;
}

Window whole_window(Value x) {
  Window window;
  for (const Dim& size : spatial_shape(x)) window.axes.push_back({.kernel = size});
  return window;
}

AxisSet spatial_axes(Value x) { return axes_from(2 + std::ssize(spatial_shape(x)), 2); }

Value lp_pool_over(OnnxNode& node, const Window& window) {
  const double p = node.opset < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  return lp_pool(node.b, node.input(0), window, p);
}

Outputs max_pool_node(OnnxNode& node) {
  const Window window = read_pool(node);
  const bool is_column_major = node.flag("storage_order");
  const Value x = node.input(0), maxima = max_pool(node.b, x, window);
  return {maxima, node.has_output(1) ? max_pool_indices(node.b, x, maxima, window, is_column_major) : Value()};
}

Outputs max_unpool_node(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0);
  Dims shape = part_of(x.shape(), 0, 2);
  for (const WindowAxis& axis : read_window(node).axes)
    shape.push_back((x.dim(std::ssize(shape)) - 1) * axis.stride + axis.kernel - axis.before - axis.after);
  const Value indices = node.input(1), given = node.optional_input(2);
  const Dims wanted = given ? counted_elements(b, given, x.rank(), "output_shape") : shape;
  // Exporters pass the shape of what MaxPool was given, which its indices count in. The standard's own example
  // counts them in the shape that the attributes give, and pads that.
  const bool is_padded = node.has_standard_meaning(1) && node.has_standard_meaning(2);
  if (!is_padded) shape = wanted;
  require_sizes(b, shape, "the unpooled shape");
  const Value result = max_unpool(b, x, indices, shape);
  if (!is_padded) return result;
  Dims extra;
  for (int64_t axis = 0; axis < x.rank(); ++axis) extra.push_back(wanted[axis] - shape[axis]);
  return pad_with_value(b, result, Dims(x.rank(), 0), extra, constant(x.dtype(), 0));
}

Outputs col2im(OnnxNode& node) {
  const Dims sizes = node.b.elements(node.input(1));
  const int64_t rank = std::ssize(sizes);
  const Dims kernel = counted_elements(node.b, node.input(2), rank, "block_shape");
  if (rank == 0) throw Error(ErrorCode::model, "expected an image_shape with at least one size, found none");
  require_sizes(node.b, joined(sizes, kernel), "image_shape and block_shape");
  const auto strides = read_per_axis(node, "strides", rank, 1), dilations = read_per_axis(node, "dilations", rank, 1),
             pads = read_per_axis(node, "pads", 2 * rank, 0);
  Window window;
  for (int64_t i = 0; i < rank; ++i)
    window.axes.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  return fold_patches(node.b, node.input(0), window, sizes);
}

const OperatorFamily kFamily{
    {"MaxPool", max_pool_node, kInFloat32},
    {"AveragePool",
     [](OnnxNode& n) -> Outputs { return average_pool(n.b, n.input(0), read_pool(n), n.flag("count_include_pad")); },
     kInFloat32},
    {"LpPool", [](OnnxNode& n) -> Outputs { return lp_pool_over(n, read_pool(n)); }, kInFloat32},
    {"GlobalMaxPool",
     [](OnnxNode& n) -> Outputs { return reduce(n.b, Operation::reduce_max, n.input(0), spatial_axes(n.input(0))); },
     kInFloat32},
    {"GlobalAveragePool", [](OnnxNode& n) -> Outputs { return mean(n.b, n.input(0), spatial_axes(n.input(0))); },
     kInFloat32},
    {"GlobalLpPool", [](OnnxNode& n) -> Outputs { return lp_pool_over(n, whole_window(n.input(0))); }, kInFloat32},
    {"MaxUnpool", max_unpool_node},
    {"Col2Im", any_length<col2im, 1, 3>, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::pooling_family
