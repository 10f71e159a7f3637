#include "compiler/passes/edit.h"

#include <utility>

namespace pliant {
namespace {

void edit_region(Module& module, Region& region, const Edit& edit, Replacements& replacements) {
  Builder builder(module, region);
  for (Node* node : std::exchange(region.nodes, {})) {
    replacements.apply(*node);
    for (Region* inner : node->regions) edit_region(module, *inner, edit, replacements);
    builder.set_source(node->source);
    edit(*node, builder, replacements);
    region.nodes.push_back(node);
  }
  replacements.apply(region.yields);
}

}  // namespace

void edit_nodes(Module& module, const Edit& edit) {
  Replacements replacements;
  for (const IrFunction& function : module.functions) edit_region(module, *function.body, edit, replacements);
}

size_t result_number(Value value) {
  const Values& results = value.node()->results;
  return std::ranges::find(results, value) - results.begin();
}

bool needs_nothing_from(const Module& module, const Region& region, const Node& node,
                        const std::function<bool(Value)>& is_excused) {
  bool is_free = true;
  for_each_use(module, node, [&](Value value) { is_free &= value.region() != &region || is_excused(value); });
  return is_free;
}

}  // namespace pliant
