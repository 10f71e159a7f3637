#pragma once

#include "compiler/ir/builder.h"

namespace pliant {

// As numpy's. Operands are multiplied from left to right, each step as a matrix product.
Value einsum(Builder& b, std::string_view equation, const Values& operands);

}  // namespace pliant
