#pragma once

#include <string>

#include "compiler/ir/ir.h"

namespace pliant {

// The module as a Graphviz graph, in which functions, loops, the arms of branches and fused kernels are boxes.
std::string to_dot(Module& module);

}  // namespace pliant
