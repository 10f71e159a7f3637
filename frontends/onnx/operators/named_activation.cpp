#include "frontends/onnx/operators/named_activation.h"

#include <algorithm>
#include <cctype>

#include "compiler/operators/activations.h"

namespace pliant::onnx_import {

Activation standard_activation(std::string name, const ActivationParameter& parameter) {
  const auto alpha = [&](double otherwise) { return parameter("alpha", otherwise); };
  const auto beta = [&](double otherwise) { return parameter("beta", otherwise); };
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "sigmoid") return [](const Expr& x) { return sigmoid(x); };
  if (name == "tanh") return [](const Expr& x) { return tanh(x); };
  if (name == "relu") return relu;
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "elu") return [a = alpha(1)](const Expr& x) { return elu(x, a); };
  if (name == "leakyrelu") return [a = alpha(0.01)](const Expr& x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a = alpha(1)](const Expr& x) { return thresholded_relu(x, a); };
  if (name == "hardsigmoid") return [a = alpha(0.2), b = beta(0.5)](const Expr& x) { return hard_sigmoid(x, a, b); };
  if (name == "affine") return [a = alpha(1), b = beta(0)](const Expr& x) { return a * x + b; };
  if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](const Expr& x) { return a * tanh(b * x); };
  return nullptr;
}

}  // namespace pliant::onnx_import
