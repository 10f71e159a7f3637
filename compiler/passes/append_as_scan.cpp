#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/operators/sequence.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// How many nodes and yields in `body` need each value, or a size that it defines.
std::unordered_map<Value, int> count_readers(const Module& module, const Region& body) {
  std::unordered_map<Value, int> readers;
  const auto count_ending = [&](const Region& region) {
    for (const Value yield : region.yields) ++readers[yield];
    for_each_definer(module, region.proceed, [&](Value definer) { ++readers[definer]; });
  };
  count_ending(body);
  for_each_node(body, [&](const Node& node) {
    std::unordered_set<Value> used;
    for_each_use(module, node, [&](Value value) { readers[value] += used.insert(value).second; });
    for (const Region* inner : node.regions) count_ending(*inner);
  });
  return readers;
}

bool is_only_appended_to(const Module& module, const Node& loop, size_t i) {
  const Value current = carried_parameter(loop, i), next = loop.regions[0]->yields[i];
  if (!is_op(next, Op::concat) || next.region() != loop.regions[0]) return false;
  const Node& concat = *next.node();
  return concat.operands[0] == current && std::ranges::count(concat.operands, current) == 1 &&
         only_new_axis(module, current) == concat.number && only_new_axis(module, loop.results[i]) == concat.number &&
         size_after_loop(module, loop.results[i], concat.number) &&
         std::ranges::all_of(std::span(concat.operands).subspan(1), [&](Value part) {
           return std::ranges::none_of(part.dim(concat.number).leaves(), [&](const Atom* leaf) {
             return is_within(module.definer(leaf).region(), loop.regions[0]);
           });
         });
}

// The slices of `scan`, end to end along their `axis`.
Value end_to_end(Builder& b, Value scan, int64_t axis) {
  Dims shape = removed(scan.shape(), 0);
  if (shape[axis] == 1) return move_axis(b, pick(b, scan, axis + 1, 0), 0, axis);
  shape[axis] = shape[axis] * scan.dim(0);
  return b.reshape(move_axis(b, scan, 0, axis), shape);
}

class Scanning {
 public:
  explicit Scanning(Module& module) : module_(module) {}

  void visit(Region& region) {
    Builder b(module_, region);
    for (Node* node : std::exchange(region.nodes, {})) {
      replacements_.apply(*node);
      for (Region* inner : node->regions) visit(*inner);
      region.nodes.push_back(node);
      if (node->op != Op::loop) continue;
      std::optional<std::unordered_map<Value, int>> readers;
      for (size_t i = carried_count(*node); i-- > 0;) {
        if (!is_only_appended_to(module_, *node, i)) continue;
        if (!readers) readers = count_readers(module_, *node->regions[0]);
        if (readers->at(carried_parameter(*node, i)) == 1 && readers->at(node->regions[0]->yields[i]) == 1)
          make_scan(b, *node, i);
      }
    }
    replacements_.apply(region.yields);
  }

 private:
  void make_scan(Builder& b, Node& loop, size_t i) {
    Region& body = *loop.regions[0];
    const Node& concat = *body.yields[i].node();
    const int64_t axis = concat.number;
    const Value first = loop.operands[i], result = loop.results[i];
    std::erase(body.nodes, &concat);
    loop.operands = removed(loop.operands, int64_t(i));
    loop.results = removed(loop.results, int64_t(i));
    body.parameters = removed(body.parameters, int64_t(i) + 1);
    body.yields = removed(body.yields, int64_t(i));

    Builder inside(module_, body);
    inside.set_source(concat.source);
    const Value slice = body.yields.emplace_back(inside.concat(removed(concat.operands, 0), axis));
    const Value scan =
        module_.add_result(loop, Type::tensor(slice.dtype(), inserted(slice.shape(), 0, max(loop.dims[0], 0))));
    b.set_source(concat.source);
    const Value whole = b.concat({first, end_to_end(b, scan, axis)}, axis);

    // What follows may name the size by the symbol that the loop used to define.
    const Value length = b.vector({whole.dim(axis)});
    Node* read = module_.new_node({.op = Op::read, .operands = {length}, .dims = {0}, .parent = loop.parent});
    module_.redefine(result.dim(axis), *loop.parent->nodes.emplace_back(read));
    replacements_.add(result, narrow_axis(b, whole, axis, 0, result.dim(axis)));
  }

  Module& module_;
  Replacements replacements_;
};

}  // namespace

void append_as_scan(Module& module) {
  for (const IrFunction& function : module.functions) Scanning(module).visit(*function.body);
}

}  // namespace pliant
