#pragma once

#include <unordered_set>

#include "compiler/ir/ir.h"

namespace pliant {

// The boxed tensors that an update in a loop may overwrite, and those that become them through loops, branches and
// `grow`. Placement sees to it that nothing else refers to their memory.
std::unordered_set<Value> find_exclusive(const Module& module, const Region& body);

}  // namespace pliant
