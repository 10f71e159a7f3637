#include <algorithm>

#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// For a check that one formula is at most another: by how much it is, which must not be negative.
std::optional<Dim> margin_of(const Node& node) {
  const Atom* condition = node.op == Op::check ? node.dims[0].as_atom() : nullptr;
  if (!condition || condition->kind != AtomKind::less_equal || !std::ranges::all_of(condition->operands, is_modest))
    return std::nullopt;
  const Dim margin = condition->operands[1] - condition->operands[0];
  const auto is_known_with_margin = [&](const Dim& value) {
    return std::ranges::all_of(value.leaves(), [&](const Atom* leaf) { return margin.mentions(leaf); });
  };
  return std::ranges::all_of(node.dims, is_known_with_margin) ? std::optional(margin) : std::nullopt;
}

void merge_in(Region& region) {
  std::unordered_map<Dim, Node*> first_checks;
  std::erase_if(region.nodes, [&](Node* node) {
    for (Region* inner : node->regions) merge_in(*inner);
    const std::optional<Dim> margin = margin_of(*node);
    if (!margin) return false;
    Node& first = *first_checks.try_emplace(margin->with_constant_term(0), node).first->second;
    if (margin->constant_term() < margin_of(first)->constant_term())
      std::tie(first.dims, first.text, first.source) = std::tie(node->dims, node->text, node->source);
    return &first != node;
  });
}

}  // namespace

void merge_bounds(Module& module) {
  for (const IrFunction& function : module.functions) merge_in(*function.body);
}

}  // namespace pliant
