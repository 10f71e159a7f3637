#pragma once

#include "compiler/emit/memory_plan.h"

namespace pliant {

// An object that nothing else holds is changed in place, and keeps its slot. A loop that only appends to a list or a
// buffer then moves no object in a trip.
class InheritedSlots {
 public:
  InheritedSlots(const Module& module, const MemoryPlan& plan) : module_(module), plan_(plan) {}

  // Whether the node's result takes the slot of its first operand.
  bool inherits(const Node& node) const;
  // For each result of a branch, the value from before it whose slot both arms hand on, or null. No two have the same.
  const Values& ancestors(const Node& branch);

 private:
  Value ancestor_of(Value value, const Region& arm);

  const Module& module_;
  const MemoryPlan& plan_;
  std::unordered_map<const Node*, Values> by_branch_;
};

}  // namespace pliant
