#include "compiler/emit/exclusive.h"

#include <algorithm>

namespace pliant {
namespace {

// The values whose object `value` takes over. A loop's parameter and its result count as each other's.
Values objects_taken_by(Value value) {
  const Node* node = value.node() ? value.node() : value.region()->owner;
  if (!node) return {};
  if (node->op == Op::grow || node->op == Op::update) return {node->operands[0]};
  const Values& siblings = value.node() ? node->results : value.region()->parameters;
  const size_t i = std::ranges::find(siblings, value) - siblings.begin() - (value.node() ? 0 : 1);
  if (node->op == Op::branch) return {node->regions[0]->yields[i], node->regions[1]->yields[i]};
  if (node->op != Op::loop || i >= carried_count(*node)) return {};
  return {node->operands[i], node->regions[0]->yields[i], carried_parameter(*node, i), node->results[i]};
}

}  // namespace

std::unordered_set<Value> find_exclusive(const Module& module, const Region& body) {
  std::unordered_set<Value> updated_boxes, exclusive;
  const auto is_passed_along = [&](Value value) {
    return updated_boxes.contains(value) ||
           (value.type().is_ranked_tensor() && is_boxed(module, value) && !objects_taken_by(value).empty());
  };
  Values pending;
  for_each_node(body, [&](const Node& node) {
    if (node.op != Op::update || !is_passed_along(node.operands[0])) return;
    const Node* loop = loop_around(node.parent);
    if (!loop || loop != loop_around(node.operands[0].region())) return;
    updated_boxes.insert(node.result());
    // What follows a `grow` writes only to spare room.
    if (!is_op(node.operands[0], Op::grow)) pending.push_back(node.result());
  });
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (is_passed_along(value) && exclusive.insert(value).second)
      std::ranges::copy(objects_taken_by(value), std::back_inserter(pending));
  }
  return exclusive;
}

}  // namespace pliant
