#pragma once

#include "compiler/emit/memory_plan.h"

// An object that nothing else holds is changed in place, and keeps its slot. A loop that only appends to a list or a
// buffer then moves no object in a trip.
namespace pliant {

// Whether the node's result takes the slot of its first operand.
bool inherits_slot(const MemoryPlan& plan, const Node& node);

// The value from before a branch whose slot both arms hand on to result `i`, or null.
Value common_ancestor(const Module& module, const MemoryPlan& plan, const Node& branch, size_t i);

}  // namespace pliant
