#include <algorithm>
#include <unordered_set>

#include "compiler/passes/passes.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

// A hoisted node runs even if the loop does not. So a check is weakened to pass in that case, and a node that may rely
// on that check stays behind.
class LoopHoisting {
 public:
  LoopHoisting(const Module& module, Node& loop) : module_(module), loop_(loop), body_(*loop.regions[0]) {}

  void hoist_into(std::vector<Node*>& before) {
    const Dim never_runs = less_equal(loop_.dims[0], 0);
    std::erase_if(body_.nodes, [&](Node* node) {
      if (!can_move(*node)) return false;
      if (node->op == Op::check && never_runs != 0) {
        unchecked_.insert(node->dims[0].leaves().begin(), node->dims[0].leaves().end());
        node->dims[0] = either(node->dims[0], never_runs);
      }
      node->parent = loop_.parent;
      before.push_back(node);
      return true;
    });
  }

 private:
  bool can_move(const Node& node) const {
    if (!is_pure(node.op) && node.op != Op::read && node.op != Op::check) return false;
    bool is_invariant = true;
    for_each_use(module_, node, [&](Value value) { is_invariant &= value.region() != &body_; });
    if (!is_invariant || node.op == Op::check || node.op == Op::pack) return is_invariant;
    return !can_fail(node) && !may_rely_on_check(node);
  }

  bool may_rely_on_check(const Node& node) const {
    const auto is_unchecked = [&](const Dim& dim) {
      return std::ranges::any_of(dim.leaves(), [&](const Atom* leaf) { return unchecked_.contains(leaf); });
    };
    const auto has_unchecked_size = [&](Value value) { return std::ranges::any_of(value.type().shape, is_unchecked); };
    bool relies = std::ranges::any_of(node.dims, is_unchecked) ||
                  std::ranges::any_of(node.operands, has_unchecked_size) ||
                  std::ranges::any_of(node.results, has_unchecked_size);
    for (const Expr& expr : node.body)
      for_each_node(expr, [&](const Expr& part) { relies |= is_unchecked(part->dim); });
    return relies;
  }

  const Module& module_;
  Node& loop_;
  Region& body_;
  std::unordered_set<const Atom*> unchecked_;
};

void hoist(const Module& module, Region& region, Replacements& replacements) {
  std::vector<Node*> nodes;
  for (Node* node : region.nodes) {
    replacements.apply(*node);
    // A carried value that is passed on unchanged is its initial value.
    for (size_t i = 0; node->op == Op::loop && i < carried_count(*node); ++i) {
      const Value parameter = carried_parameter(*node, i);
      if (node->regions[0]->yields[i] != parameter || parameter.type() != node->operands[i].type()) continue;
      replacements.add(parameter, node->operands[i]);
      replacements.add(node->results[i], node->operands[i]);
    }
    for (Region* inner : node->regions) hoist(module, *inner, replacements);
    if (node->op == Op::loop) LoopHoisting(module, *node).hoist_into(nodes);
    nodes.push_back(node);
  }
  region.nodes = std::move(nodes);
  replacements.apply(region.yields);
}

}  // namespace

void hoist_invariants(Module& module) {
  Replacements replacements;
  for (const IrFunction& function : module.functions) hoist(module, *function.body, replacements);
}

}  // namespace pliant
