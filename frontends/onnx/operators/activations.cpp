#include "compiler/operators/activations.h"

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"
#include "frontends/onnx/operator.h"
#include "frontends/onnx/operators/named_activation.h"

namespace pliant::onnx_import::activations_family {
namespace {

template <typename Activation, typename... Parameters>
Outputs activate(OnnxNode& node, Activation activation, Parameters... parameters) {
  return elementwise(node.b, {node.input(0)}, [&](const Exprs& e) { return activation(e[0], parameters...); });
}

Outputs prelu(OnnxNode& node) {
  const Value x = node.input(0);
  Value slope = node.input(1);
  // Before opset 7 a vector has one slope for each channel.
  if (node.opset < 7 && slope.rank() == 1 && x.rank() > 2)
    slope = node.b.reshape(slope, joined(slope.shape(), Dims(x.rank() - 2, 1)));
  return elementwise(node.b, {x, broadcast_to(node.b, slope, x.shape())},
                     [](const Exprs& e) { return parametric_relu(e[0], e[1]); });
}

Outputs scaled_elu(OnnxNode& node) {
  if (node.opset < 6) return activate(node, selu, node.real("alpha", 1.6732F), node.real("gamma", 1.0507F));
  return activate(node, selu, node.real("alpha", kSeluAlpha), node.real("gamma", kSeluGamma));
}

Outputs gaussian(OnnxNode& node) {
  return activate(node, node.choice("approximate", {"none", "tanh"}) == "tanh" ? tanh_gelu : gelu);
}

Outputs shrink_numbers(OnnxNode& node) {
  const double threshold = node.real("lambd", 0.5F), bias = node.real("bias", 0);
  return activate(node, through_float, [&](const Expr& x) { return shrink(x, threshold, bias); });
}

Outputs activate_with_bias(OnnxNode& node, Expr (*activation)(const Expr&), Value bias) {
  if (!bias) return activate(node, activation);
  const Value x = node.input(0);
  return elementwise(node.b, {x, broadcast_to(node.b, bias, x.shape())},
                     [&](const Exprs& e) { return activation(e[0] + e[1]); });
}

const OperatorFamily kFamily{
    {"Relu", [](OnnxNode& n) { return activate(n, relu); }, kInFloat32},
    {"LeakyRelu", [](OnnxNode& n) { return activate(n, leaky_relu, n.real("alpha", 0.01F)); }, kInFloat32},
    {"PRelu", prelu, kInFloat32},
    {"ThresholdedRelu", [](OnnxNode& n) { return activate(n, thresholded_relu, n.real("alpha", 1)); }, kInFloat32},
    {"HardSigmoid", [](OnnxNode& n) { return activate(n, hard_sigmoid, n.real("alpha", 0.2F), n.real("beta", 0.5F)); },
     kInFloat32},
    {"HardSwish", [](OnnxNode& n) { return activate(n, hard_swish); }, kInFloat32},
    {"Elu", [](OnnxNode& n) { return activate(n, elu, n.real("alpha", 1)); }, kInFloat32},
    {"Celu", [](OnnxNode& n) { return activate(n, celu, n.real("alpha", 1)); }, kInFloat32},
    {"Selu", scaled_elu, kInFloat32},
    {"Softsign", [](OnnxNode& n) { return activate(n, softsign); }, kInFloat32},
    {"Softplus", [](OnnxNode& n) { return activate(n, softplus); }, kInFloat32},
    {"Mish", [](OnnxNode& n) { return activate(n, mish); }, kInFloat32},
    {"Swish", [](OnnxNode& n) { return activate(n, swish, n.real("alpha", 1)); }, kInFloat32},
    {"Gelu", gaussian, kInFloat32},
    {"Shrink", shrink_numbers, kInFloat32},

    {"com.microsoft/Gelu", [](OnnxNode& n) { return activate(n, gelu); }, kInFloat32},
    {"com.microsoft/BiasGelu", [](OnnxNode& n) { return activate_with_bias(n, gelu, n.input(1)); }, kInFloat32},
    {"com.microsoft/FastGelu", [](OnnxNode& n) { return activate_with_bias(n, tanh_gelu, n.optional_input(1)); },
     kInFloat32},
    {"com.microsoft/QuickGelu", [](OnnxNode& n) { return activate(n, swish, n.real("alpha", 1.702F)); }, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::activations_family
