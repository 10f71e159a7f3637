#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Throws a model error, which names the node's source, unless the module keeps the rules of compiler/ir/ir.h.
void verify(const Module& module);

}  // namespace pliant
