#include "compiler/passes/edit.h"

#include <algorithm>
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

Value append_copy(Builder& b, Region& region, Value x) {
  Dims index;
  for (const Dim& size : x.shape()) index.push_back(b.module().dims.index(std::ssize(index), size));
  Node& copy = *b.module().new_node({.op = Op::map, .body = {x[index]}, .parent = &region, .source = b.source()});
  refresh_operands(*region.nodes.emplace_back(&copy));
  return b.module().add_result(copy, x.type());
}

Value add_carried(Module& module, Node& loop, Value first, Value next) {
  Region& body = *loop.regions[0];
  const auto place = static_cast<int64_t>(carried_count(loop));
  loop.operands.push_back(first);
  module.add_result(loop, first.type());
  std::rotate(loop.results.begin() + place, loop.results.end() - 1, loop.results.end());
  const Value current = module.add_parameter(body, first.type());
  body.yields.insert(body.yields.begin() + place, next ? next : current);
  return current;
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
