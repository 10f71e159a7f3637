// A convolution or a Gemm that ONNX Runtime's optimizer has joined with the activation after it.
#include "compiler/operators/activations.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/normalization.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/named_activation.h"

namespace pliant::onnx_import::fused_activations_family {
namespace {

Activation fused_activation(const std::string& name, const ActivationParameter& parameter) {
  if (name.empty()) return [](const Expr& x) { return x; };
  if (name == "Silu") return [](const Expr& x) { return swish(x); };
  if (name == "HardSwish") return hard_swish;
  if (name == "Clip")
    return [low = parameter("min", -HUGE_VAL), high = parameter("max", HUGE_VAL)](const Expr& x) {
      return clamp(x, low, high);
    };
  if (name == "Selu")
    return [alpha = parameter("alpha", kSeluAlpha), gamma = parameter("gamma", kSeluGamma)](const Expr& x) {
      return selu(x, alpha, gamma);
    };
  if (name == "ParametricSoftplus")
    return [alpha = parameter("alpha", 1), beta = parameter("beta", 1)](const Expr& x) {
      return alpha * softplus(beta * x);
    };
  if (Activation activation = standard_activation(name, parameter)) return activation;
  throw Error(ErrorCode::unsupported, "the activation {:?} is not supported", name);
}

Value activated(OnnxNode& node, Value x, const ActivationParameter& parameter) {
  const Activation activation = fused_activation(node.find<std::string>("activation").value_or(""), parameter);
  return elementwise(node.b, {x}, [&](const Exprs& e) { return activation(e[0]); });
}

Outputs fused_conv(OnnxNode& node) {
  Value sums = translate_as(node, "Conv", {node.input(0), node.input(1), node.optional_input(2)})[0];
  if (const Value residual = node.optional_input(3)) {
    require_shape(node.b, residual, sums.shape(), "Z");
    sums = scale_and_shift(node.b, sums, {}, residual);
  }
  const auto given = node.find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  size_t wanted = 0;
  const Value y = activated(node, sums, [&](std::string_view name, double otherwise) -> double {
    const size_t place = name == "alpha" || name == "min" ? 0 : 1;
    ++wanted;
    return place < given.size() ? given[place] : otherwise;
  });
  if (given.size() != wanted)
    throw Error(ErrorCode::model, "expected {} activation_params, found {}", wanted, given.size());
  return y;
}

Outputs fused_gemm(OnnxNode& node) {
  return activated(node, translate_as(node, "Gemm", node.inputs)[0], [&](std::string_view name, double otherwise) {
    return node.real(fmt::format("activation_{}", name), static_cast<float>(otherwise));
  });
}

const OperatorFamily kFamily{
    {"com.microsoft/FusedConv", fused_conv, kInFloat32, 4},
    {"com.microsoft/FusedGemm", fused_gemm, kInFloat32, 3},
};

}  // namespace
}  // namespace pliant::onnx_import::fused_activations_family
