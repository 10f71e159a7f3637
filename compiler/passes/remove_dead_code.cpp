#include <algorithm>
#include <unordered_set>

#include "compiler/passes/passes.h"

namespace pliant {
namespace {

class Liveness {
 public:
  Liveness(const Module& module, const Region& body)
      : module_(module), values_(module.value_count()), nodes_by_result_(values_) {
    for (const Value output : body.yields) need(output);
    for_each_node(body, [&](const Node& node) {
      if (node.op == Op::check || node.op == Op::call) need(&node);
    });
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      need_what_makes(value);
    }
  }

  bool is_live(Value value) const { return values_[value.id()]; }
  bool is_live(const Node* node) const {
    return has_fixed_results(*node) ? nodes_by_result_[node->result().id()] : other_nodes_.contains(node);
  }

 private:
  static bool has_fixed_results(const Node& node) { return !node.results.empty() && node.regions.empty(); }

  void need(Value value) {
    if (is_live(value)) return;
    values_[value.id()] = true;
    pending_.push_back(value);
  }

  void need(const Dim& dim) {
    for_each_definer(module_, dim, [&](Value definer) { need(definer); });
  }

  void need(const Node* node) {
    for (; node && !is_live(node); node = node->parent->owner) {
      if (has_fixed_results(*node)) {
        nodes_by_result_[node->result().id()] = true;
      } else {
        other_nodes_.insert(node);
      }
      if (node->regions.empty()) {
        for_each_use(module_, *node, [&](Value value) { need(value); });
      } else {
        need(node->dims[0]);
        need(node->regions[0]->proceed);
        if (node->op == Op::loop && has_early_exit(*node)) need(node->results.back());
      }
    }
  }

  void need_what_makes(Value value) {
    const Node* node = value.node() ? value.node() : value.region()->owner;
    need(node);
    if (!node || node->regions.empty() || value.type().kind == Type::Kind::scalar) return;
    for (const Dim& size : value.type().shape) need(size);

    const Values& siblings = value.node() ? node->results : value.region()->parameters;
    const size_t i = std::ranges::find(siblings, value) - siblings.begin() - (value.node() ? 0 : 1);
    for (const Region* region : node->regions) need(region->yields[i]);
    if (i >= carried_count(*node)) return;
    need(node->operands[i]);
    need(node->results[i]);
    need(carried_parameter(*node, i));
  }

  const Module& module_;
  std::vector<bool> values_, nodes_by_result_;
  std::unordered_set<const Node*> other_nodes_;
  Values pending_;
};

void drop_dead_results(Node& node, const Liveness& liveness) {
  for (size_t i = node.regions[0]->yields.size(); i-- > 0;) {
    if (liveness.is_live(node.results[i])) continue;
    node.results.erase(node.results.begin() + i);
    for (Region* region : node.regions) region->yields.erase(region->yields.begin() + i);
    if (i >= carried_count(node)) continue;
    node.operands.erase(node.operands.begin() + i);
    node.regions[0]->parameters.erase(node.regions[0]->parameters.begin() + 1 + i);
  }
}

void sweep(Region& region, const Liveness& liveness) {
  std::erase_if(region.nodes, [&](Node* node) {
    if (!liveness.is_live(node)) {
      node->tensor = {};
      return true;
    }
    if (!node->regions.empty()) drop_dead_results(*node, liveness);
    for (Region* inner : node->regions) sweep(*inner, liveness);
    return false;
  });
}

}  // namespace

void remove_dead_code(Module& module) {
  for (const IrFunction& function : module.functions) sweep(*function.body, Liveness(module, *function.body));
}

}  // namespace pliant
