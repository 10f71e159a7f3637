#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/operators/recurrent.h"

namespace pliant::onnx_import {

inline constexpr float kSeluAlpha = 1.67326319217681884765625F, kSeluGamma = 1.05070102214813232421875F;

// Gives the parameter `name`, such as "alpha", or `otherwise` if the node has none.
using ActivationParameter = std::function<double(std::string_view name, double otherwise)>;

// One of the activations that the standard lists for recurrent layers, in upper or lower case. Null for another name.
Activation standard_activation(std::string name, const ActivationParameter& parameter);

}  // namespace pliant::onnx_import
