#include "compiler/emit/locals.h"

namespace pliant {
namespace {

constexpr int64_t kMaxLocalBytes = 1024;

}  // namespace

std::unordered_set<Value> find_locals(const MemoryPlan& plan) {
  std::unordered_set<Value> locals;
  for_each_node(plan.body(), [&](const Node& loop) {
    if (!loop.native) return;
    const Region& body = *loop.regions[0];
    const auto consider = [&](const Values& values) {
      for (const Value value : values) {
        const Value owner = value.type().is_ranked_tensor() ? plan.owner_of(value) : Value();
        if (!plan.has_buffers(owner)) continue;
        // A loop in bytecode swaps the addresses of two buffers.
        const bool is_swapped =
            plan.buffers_of(owner).size() > 1 && owner.node() != &loop && !is_within(owner.region(), &body);
        const Dim bytes = bytes_of(owner);
        if (!is_swapped && bytes.is_constant() && bytes != 0 && bytes.constant_term() <= kMaxLocalBytes)
          locals.insert(owner);
      }
    };
    consider(loop.results);
    for_each_node(body, [&](const Node& node) {
      consider(node.operands);
      consider(node.results);
    });
  });
  return locals;
}

}  // namespace pliant
