#include "compiler/emit/inherited_slots.h"

#include "compiler/passes/edit.h"

namespace pliant {
namespace {

// The value from before `arm` whose slot `value` has inherited, if there is one.
Value ancestor_of(const Module& module, const MemoryPlan& plan, Value value, const Region& arm) {
  while (value && plan.owner_of(value).type() == value.type()) {
    value = plan.owner_of(value);
    if (value.region() != &arm) return plan.is_last_use(value, *arm.owner) ? value : Value();
    const Node& node = *value.node();
    const size_t i = result_number(value);
    if (node.op == Op::branch) {
      value = common_ancestor(module, plan, node, i);
    } else if (node.op == Op::loop && i < carried_count(node) && is_boxed(module, value)) {
      value = plan.only_enters(node.operands[i], node) ? node.operands[i] : Value();
    } else {
      value = inherits_slot(plan, node) ? node.operands[0] : Value();
    }
  }
  return {};
}

}  // namespace

bool inherits_slot(const MemoryPlan& plan, const Node& node) {
  return (node.op == Op::grow || node.op == Op::list_insert || node.op == Op::list_erase) &&
         plan.is_last_use(node.operands[0], node);
}

Value common_ancestor(const Module& module, const MemoryPlan& plan, const Node& branch, size_t i) {
  if (!is_boxed(module, branch.results[i])) return {};
  const auto in_arm = [&](const Region* arm) { return ancestor_of(module, plan, arm->yields[i], *arm); };
  const Value first = in_arm(branch.regions[0]);
  return first && first == in_arm(branch.regions[1]) ? first : Value();
}

}  // namespace pliant
