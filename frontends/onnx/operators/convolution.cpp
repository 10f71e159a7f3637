#include "compiler/operators/convolution.h"

#include "compiler/operators/activations.h"
#include "compiler/operators/basic.h"
#include "frontends/onnx/operators/window_attributes.h"

namespace pliant::onnx_import::convolution_family {
namespace {

Outputs conv(OnnxNode& node) {
  return convolution(node.b, node.input(0), node.input(1), node.optional_input(2), read_window(node, node.input(1)),
                     node.integer("group", 1));
}

Outputs conv_transpose(OnnxNode& node) {
  const Value x = node.input(0);
  Window window = read_window(node, node.input(1));
  const std::vector<int64_t> extra = read_per_axis(node, "output_padding", window.rank(), 0);
  // Some exporters put the batch and the channels in output_shape too.
  const int64_t given = std::ssize(node.integers("output_shape")), skipped = given == x.rank() ? 2 : 0;
  const std::vector<int64_t> sizes = read_per_axis(node, "output_shape", window.rank() + skipped, 0);
  for (int64_t i = 0; i < window.rank(); ++i) {
    WindowAxis& axis = window.axes[i];
    const Dim full = (x.dim(i + 2) - 1) * axis.stride + axis.extent() + extra[i];
    if (given == 0 && window.same == SamePadding::none) {
      axis.positions = full - axis.before - axis.after;
    } else {
      axis.positions = given == 0 ? x.dim(i + 2) * axis.stride : sizes[skipped + i];
      axis.split_padding(max(full - axis.positions, 0), window.same);
    }
  }
  return transposed_convolution(node.b, x, node.input(1), node.optional_input(2), window, node.integer("group", 1));
}

Outputs deform_conv(OnnxNode& node) {
  return deformable_convolution(node.b, node.input(0), node.input(1), node.optional_input(3), node.input(2),
                                node.optional_input(4), read_window(node, node.input(1)), node.integer("group", 1),
                                node.integer("offset_group", 1));
}

Outputs causal_conv(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), weights = node.input(1), bias = node.optional_input(2), past = node.optional_input(3);
  expect_rank(x, 3, "the input");
  const Dim taps = weights.dim(-1), length = x.dim(2);
  require_shape(b, weights, {x.dim(1), 1, taps}, "the weights");
  b.require(less_equal(1, taps), "expected a kernel size of at least 1, found {}", {taps});
  const Dims state_shape = replaced(x.shape(), 2, taps - 1);
  if (past) require_shape(b, past, state_shape, "past_state");
  if (bias) require_shape(b, bias, {x.dim(1)}, "the bias");
  const bool is_activated = node.choice("activation", {"none", "silu", "swish"}) != "none";

  const Value all = b.concat({past ? past : fill(b, state_shape, constant(x.dtype(), 0)), x}, 2);
  const Value y = b.map(x.shape(), [&](const Dims& i) {
    Expr sum = b.sum({taps}, [&](const Dims& k) { return all[{i[0], i[1], i[2] + k[0]}] * weights[{i[1], 0, k[0]}]; });
    if (bias) sum = sum + bias[{i[1]}];
    return is_activated ? swish(sum, 1) : sum;
  });
  return {y, narrow_axis(b, all, 2, length, taps - 1)};
}

// A scale or a zero point, which is one number or one for each index along `axis`, in a shape that broadcasts to `x`.
Value along(Builder& b, Value parameter, Value x, int64_t axis) {
  const Dim count = product(parameter.shape());
  b.require(either(equal(count, 1), equal(count, x.dim(axis))), "expected 1 or {} scales and zero points, found {}",
            {x.dim(axis), count});
  return broadcast_to(b, b.reshape(parameter, replaced(Dims(x.rank(), 1), axis, count)), x.shape());
}

Value integer_sums(OnnxNode& node, Value x, Value x_zero, Value weights, Value weight_zero, Value bias) {
  Builder& b = node.b;
  const Value sums =
      integer_convolution(b, x, x_zero, weights, weight_zero, read_window(node, weights), node.integer("group", 1));
  if (!bias) return sums;
  if (bias.dtype() != DType::i32) throw Error(ErrorCode::model, "expected an i32 bias, found {}", bias.type());
  require_shape(b, bias, {sums.dim(1)}, "the bias");
  return b.map(sums.shape(), [&](const Dims& i) { return sums[i] + bias[{i[1]}]; });
}

Outputs conv_integer(OnnxNode& node) {
  return integer_sums(node, node.input(0), node.optional_input(2), node.input(1), node.optional_input(3), {});
}

Outputs qlinear_conv(OnnxNode& node) {
  Builder& b = node.b;
  const Value sums =
      integer_sums(node, node.input(0), node.input(2), node.input(3), node.input(5), node.optional_input(8));
  const Value x_scale = b.reshape(node.input(1), {}), weight_scale = along(b, node.input(4), sums, 1),
              y_scale = b.reshape(node.input(6), {}), y_zero = b.reshape(node.input(7), {});
  return elementwise(b, {sums, x_scale, weight_scale, y_scale, y_zero}, [](const Exprs& e) {
    return cast(round(cast(e[0], DType::f32) * (e[1] * e[2] / e[3])) + cast(e[4], DType::f32), e[4].type());
  });
}

const OperatorFamily kFamily{
    {"CausalConvWithState", causal_conv, kInFloat32},
    {"Conv", conv, kInFloat32},
    {"ConvInteger", conv_integer},
    {"ConvTranspose", conv_transpose, kInFloat32},
    {"DeformConv", deform_conv, kInFloat32},
    {"QLinearConv", qlinear_conv},
};

}  // namespace
}  // namespace pliant::onnx_import::convolution_family
