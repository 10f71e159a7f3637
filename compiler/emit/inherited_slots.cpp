#include "compiler/emit/inherited_slots.h"

#include <unordered_set>

#include "compiler/passes/edit.h"

namespace pliant {

bool InheritedSlots::inherits(const Node& node) const {
  return (node.op == Op::grow || node.op == Op::list_insert || node.op == Op::list_erase) &&
         plan_.is_last_use(node.operands[0], node);
}

const Values& InheritedSlots::ancestors(const Node& branch) {
  if (const auto known = by_branch_.find(&branch); known != by_branch_.end()) return known->second;
  Values found(branch.results.size());
  std::unordered_set<Value> taken;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!is_boxed(module_, branch.results[i])) continue;
    const auto in_arm = [&](const Region* arm) { return ancestor_of(arm->yields[i], *arm); };
    const Value first = in_arm(branch.regions[0]);
    if (first && first == in_arm(branch.regions[1]) && taken.insert(first).second) found[i] = first;
  }
  return by_branch_[&branch] = std::move(found);
}

// The value from before `arm` whose slot `value` has inherited, if there is one.
Value InheritedSlots::ancestor_of(Value value, const Region& arm) {
  while (value && plan_.owner_of(value).type() == value.type()) {
    value = plan_.owner_of(value);
    if (value.region() != &arm) return plan_.is_last_use(value, *arm.owner) ? value : Value();
    const Node& node = *value.node();
    const size_t i = result_number(value);
    if (node.op == Op::branch) {
      value = ancestors(node)[i];
    } else if (node.op == Op::loop && i < carried_count(node) && is_boxed(module_, value)) {
      value = plan_.only_enters(node.operands[i], node) ? node.operands[i] : Value();
    } else {
      value = inherits(node) ? node.operands[0] : Value();
    }
  }
  return {};
}

}  // namespace pliant
