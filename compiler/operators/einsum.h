#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// As numpy's. Operands are multiplied from left to right, each step as a matmul.
Value einsum(Builder& b, std::string_view equation, const Values& operands);

}  // namespace pliant
