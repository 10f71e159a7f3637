// Cutting and padding.
#include "compiler/operators/slice.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::slice_family {
namespace {

// find_integers, for a list whose length other operands decide. An input's own may be known only at run time.
std::optional<Dims> find_counted(OnnxNode& node, std::string_view name, size_t position, int64_t since, int64_t count) {
  const Value list = node.optional_input(position);
  if (!list || fixed_shape(list.shape())) return find_integers(node, name, position, since);
  return counted_elements(node.b, list, count, name);
}

// ONNX Runtime reads the largest int32 and int64 as Python's `None`: as far as the axis goes, in either direction.
Dim open_ended(const Dim& end, const Dim& step) {
  const Dim is_open = either(equal(end, INT32_MAX), less_equal(saturating::kMax, end));
  // Forwards, clamping does the same on all but the longest axes, and keeps the formulas short.
  return select(less(step, 0), select(is_open, -kMaxElements - 1, end), is_open == 1 ? saturating::kMax : end);
}

Outputs slice_node(OnnxNode& node) {
  const Dims starts = get_integers(node, "starts", 1, 10);
  const int64_t count = std::ssize(starts);
  Dims ends = find_counted(node, "ends", 2, 10, count).value_or(Dims());
  const Dims axes = find_counted(node, "axes", 3, 10, count).value_or(leading_axes(count));
  const Dims steps = find_counted(node, "steps", 4, 10, count).value_or(Dims(count, 1));
  if (!node.has_standard_meaning(2))
    for (size_t i = 0; i < std::min(ends.size(), steps.size()); ++i) ends[i] = open_ended(ends[i], steps[i]);
  return slice(node.b, node.input(0), axes, starts, ends, steps);
}

Outputs split_node(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const auto count = static_cast<int64_t>(node.output_count());
  const std::optional<int64_t> declared = node.find<int64_t>("num_outputs");
  // At opset 1 the sizes may be an input, of the data's type.
  const bool is_listed = node.opset < 2 && node.optional_input(1);
  if (is_listed) node.inputs[1] = cast(node.b, node.input(1), DType::i64);
  if (const auto sizes = find_counted(node, "split", 1, is_listed ? 1 : 13, count); sizes && !sizes->empty()) {
    if (declared) throw Error(ErrorCode::model, "expected either split or num_outputs, found both");
    expect_count(*sizes, count, "split");
    return split(node.b, x, axis, *sizes);
  }
  if (declared.value_or(count) != count)
    throw Error(ErrorCode::model, "expected num_outputs to be {}, found {}", count, *declared);
  if (node.opset < 18) return split(node.b, x, axis, Dims(count, floor_div(x.dim(axis), count)));
  return split_evenly(node.b, x, axis, count);
}

Outputs pad_node(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0);
  const Dims axes = checked_axes(b, find_integers(node, "axes", 3, 11).value_or(leading_axes(x.rank())), x.rank());
  const int64_t count = std::ssize(axes);
  const Dims pads = node.opset < 11 ? get_integers(node, node.opset < 2 ? "paddings" : "pads", 1, 11)
                                    : counted_elements(b, node.input(1), 2 * count, "pads");
  expect_count(pads, 2 * count, "pads");
  const Dims before = spread_over_axes(axes, part_of(pads, 0, count), Dims(x.rank(), 0));
  const Dims after = spread_over_axes(axes, part_of(pads, count, 2 * count), Dims(x.rank(), 0));

  Expr value = node.opset < 11 ? constant(x.dtype(), node.real("value", 0)) : constant_bits(x.dtype(), 0);
  const auto border = read_choice<std::optional<Border>>(
      node, "mode",
      {{"constant", std::nullopt}, {"edge", Border::edge}, {"reflect", Border::reflect}, {"wrap", Border::wrap}});
  if (border) return pad_with_border(b, x, before, after, *border);
  if (const Value given = node.optional_input(2); given && product(given.shape()) != 0)
    value = b.reshape(given, {})[{}];
  return pad_with_value(b, x, before, after, value);
}

Outputs center_crop_pad_node(OnnxNode& node) {
  const Value x = node.input(0);
  const std::optional<Dims> given = find_integers(node, "axes");
  const Dims axes = checked_axes(node.b, given.value_or(leading_axes(x.rank())), x.rank());
  const Dims sizes = counted_elements(node.b, node.input(1), std::ssize(axes), "the shape");
  return center_crop_pad(node.b, x, spread_over_axes(axes, sizes, x.shape()));
}

const OperatorFamily kFamily{
    {"Slice", any_length<slice_node, 1>},
    {"Split", split_node},
    {"Pad", any_length<pad_node, 3>},
    {"CenterCropPad", center_crop_pad_node},
};

}  // namespace
}  // namespace pliant::onnx_import::slice_family
