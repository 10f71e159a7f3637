#pragma once

#include <string>
#include <string_view>

namespace pliant::torch_import {

inline constexpr std::string_view kHigherOrder = "higher_order::";

// The table's name for the target of a node, such as "torch.ops.aten.add.Tensor" or "_operator.mod".
std::string operator_for(std::string_view target);

}  // namespace pliant::torch_import
