#pragma once

#include <string>

#include "compiler/emit/memory_plan.h"

namespace pliant {

// For Function::memory. A size without a name is "x:0" if it is axis 0 of the input x, and otherwise "?".
std::string memory_formula(const IrFunction& function, const MemoryPlan& plan);

}  // namespace pliant
