#pragma once

#include <span>
#include <unordered_set>

#include "compiler/ir/ir.h"

namespace pliant {

// The axes that a kernel loops over: those whose size is not 1.
std::vector<size_t> loop_axes(const Dims& shape);

// How maps share one kernel. All run inside the loops over their first `shared` loop axes. There, each stage has its
// own loops over the remaining axes, and the stages run one after another: softmax is four stages for each row.
struct Group {
  explicit Group(std::span<Node* const> maps);

  // Whether this load in this member is given the loaded member's value directly, not through memory.
  bool forwards(const Node& member, const Expr& load) const;
  // Whether the member `later` can be written over `earlier`, a member or an operand, as far as this kernel's loads of
  // that go.
  bool can_overwrite(Value later, Value earlier) const;

  size_t shared = 0;
  std::vector<std::vector<const Node*>> stages;
  std::unordered_map<Value, size_t> stage_of;
  std::unordered_set<Value> reread;  // The members that must be stored for a later stage to load.
};

// The maps that share a kernel with nodes[first], which is not `fused` itself; for any other node, that node.
std::span<Node* const> kernel_at(std::span<Node* const> nodes, size_t first);

}  // namespace pliant
