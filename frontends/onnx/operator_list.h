#pragma once

#include <map>
#include <string>

namespace pliant {

enum class OperatorSupport { translated, from_function_body, refused };

// By domain ("ai.onnx" for the default one) and name: every operator of the standard, and those that Pliant adds.
std::map<std::string, std::map<std::string, OperatorSupport>> onnx_operators();

}  // namespace pliant
