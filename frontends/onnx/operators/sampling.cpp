// Resizing, and sampling images at given coordinates.
#include "compiler/operators/sampling.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/resize.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::sampling_family {
namespace {

Interpolation read_interpolation(OnnxNode& node, Interpolation usual) {
  using enum Interpolation;
  return read_choice<Interpolation>(node, "mode",
                                    {{usual == nearest ? "nearest" : "linear", usual},
                                     {usual == nearest ? "linear" : "nearest", usual == nearest ? linear : nearest},
                                     {"cubic", cubic},
                                     {"bilinear", linear},
                                     {"bicubic", cubic}});
}

// Exporters pass an empty tensor for an operand that they leave out.
Value unless_empty(Value x) { return x && product(x.shape()) == 0 ? Value() : x; }

ResizeOptions read_resize_options(OnnxNode& node) {
  const Interpolation kind = read_interpolation(node, Interpolation::nearest);
  if (node.opset < 11) return {.filter = {kind}, .alignment = Alignment::origins, .snap = Snap::up_if_shrinking};
  using enum Alignment;
  return {.filter = {kind, node.real("cubic_coeff_a", -0.75)},
          .alignment = read_choice<Alignment>(node, "coordinate_transformation_mode",
                                              {{"half_pixel", centres},
                                               {"pytorch_half_pixel", centres_or_first},
                                               {"half_pixel_symmetric", centres_symmetric},
                                               {"tf_half_pixel_for_nn", centres_unshifted},
                                               {"align_corners", corners},
                                               {"asymmetric", origins},
                                               {"tf_crop_and_resize", crop}}),
          .snap = read_choice<Snap>(node, "nearest_mode",
                                    {{"round_prefer_floor", Snap::half_down},
                                     {"round_prefer_ceil", Snap::half_up},
                                     {"floor", Snap::down},
                                     {"ceil", Snap::up}}),
          .antialias = node.flag("antialias"),
          .exclude_outside = node.flag("exclude_outside"),
          // PyTorch and ONNX Runtime go by the rounded length.
          .fractional_length = node.opset >= 19 && node.has_standard_meaning(2),
          .outside_value = node.real("extrapolation_value", 0)};
}

// Upsample's scales were attributes before opset 9.
Value read_scales(OnnxNode& node) {
  if (node.opset >= 9) return unless_empty(node.optional_input(node.opset < 11 ? 1 : 2));
  const auto listed = node.opset < 7
                          ? std::vector<float>{1, 1, node.get<float>("height_scale"), node.get<float>("width_scale")}
                          : node.get<std::vector<float>>("scales");
  return node.b.constant(Tensor::of(DType::f32, {std::ssize(listed)}, listed));
}

// ONNX Runtime copies a tensor whose scales are too near 1 to change any size, and so does PyTorch in its usual modes.
void ignore_scales_that_keep_the_shape(Builder& b, Value x, std::vector<ResizedAxis>& targets) {
  const auto is_known = [&](const ResizedAxis& target, const Expr& condition) {
    return (*target.scale)->operation == Operation::constant && computed(b, condition) == 1;
  };
  Dim keeps_shape = 1;
  for (const ResizedAxis& target : targets) {
    if (is_known(target, (*target.scale < 1) | (*target.scale >= 2))) return;
    keeps_shape = both(keeps_shape, equal(target.size, x.dim(target.axis)));
  }
  for (ResizedAxis& target : targets)
    if (!is_known(target, equal(*target.scale, 1))) target.scale = select(Expr(keeps_shape) > 0, 1, *target.scale);
}

Outputs resize_node(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), sizes = unless_empty(node.optional_input(3));
  const ResizeOptions options = read_resize_options(node);
  const std::string policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Dims axes = checked_axes(b, find_integers(node, "axes").value_or(leading_axes(x.rank())), x.rank());
  const int64_t count = std::ssize(axes);
  const Value scales = read_scales(node);
  if (!scales && !sizes) throw Error(ErrorCode::model, "expected scales or sizes, found neither");
  if (scales) require_shape(b, scales, {sizes ? 0 : count}, sizes ? "the scales, as sizes are given," : "the scales");
  if (options.alignment == Alignment::crop) require_shape(b, node.input(1), {2 * count}, "roi");

  const Dims wanted = sizes ? counted_elements(b, sizes, count, "the sizes") : Dims();
  std::vector<ResizedAxis> targets;
  for (int64_t i = 0; i < count; ++i) {
    ResizedAxis& target = targets.emplace_back(ResizedAxis{.axis = axes[i].constant_term()});
    if (!sizes) target.scale = scales[{i}];
    target.size = sizes ? wanted[i] : scaled_size(b, x.dim(target.axis), *target.scale);
    if (options.alignment != Alignment::crop) continue;
    target.crop_start = node.input(1)[{i}];
    target.crop_end = node.input(1)[{count + i}];
  }
  if (!sizes && options.alignment != Alignment::crop) ignore_scales_that_keep_the_shape(b, x, targets);
  if (sizes && policy != "stretch")
    keep_aspect_ratio(b, x, targets, policy == "not_larger" ? Operation::min : Operation::max);
  return resize(b, x, targets, options);
}

Outputs grid_sample_node(OnnxNode& node) {
  const auto surround = read_choice<Surround>(
      node, "padding_mode",
      {{"zeros", Surround::zeros}, {"border", Surround::edge}, {"reflection", Surround::reflection}});
  return grid_sample(node.b, node.input(0), node.input(1), read_interpolation(node, Interpolation::linear), surround,
                     node.flag("align_corners"));
}

Outputs affine_grid_node(OnnxNode& node) {
  return affine_grid(node.b, node.input(0), node.b.elements(node.input(1)), node.flag("align_corners"));
}

Outputs roi_align_node(OnnxNode& node) {
  const bool shifts = node.opset >= 16 && node.choice("coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return roi_align(node.b, node.input(0), node.input(1), node.input(2),
                   {node.integer("output_height", 1), node.integer("output_width", 1), node.real("spatial_scale", 1)},
                   {node.integer("sampling_ratio", 0), node.choice("mode", {"avg", "max"}) == "max", shifts});
}

Outputs max_roi_pool_node(OnnxNode& node) {
  Builder& b = node.b;
  const Value regions = node.input(1);
  const auto bins = node.get<std::vector<int64_t>>("pooled_shape");
  expect_count({bins.begin(), bins.end()}, 2, "pooled_shape");
  require_shape(b, regions, {regions.dim(0), 5}, "rois");
  return max_roi_pool(b, node.input(0), narrow_axis(b, regions, 1, 1, 4), cast(b, pick(b, regions, 1, 0), DType::i64),
                      {bins[0], bins[1], node.real("spatial_scale", 1)});
}

const OperatorFamily kFamily{
    {"Resize", resize_node, kInFloat32},          {"Upsample", resize_node, kInFloat32},
    {"GridSample", grid_sample_node, kInFloat32}, {"AffineGrid", any_length<affine_grid_node, 1, 5>, kInFloat32},
    {"RoiAlign", roi_align_node, kInFloat32},     {"MaxRoiPool", max_roi_pool_node, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::sampling_family
