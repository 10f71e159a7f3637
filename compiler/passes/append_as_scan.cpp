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

// The axis on which each trip assigns the whole slice at its counter, so that nothing is left of the first value.
std::optional<int64_t> axis_filled_in_turn(const Node& loop, size_t i) {
  const Value current = carried_parameter(loop, i), next = loop.regions[0]->yields[i];
  if (!is_op(next, Op::update) || next.region() != loop.regions[0] || has_early_exit(loop)) return std::nullopt;
  const Node& update = *next.node();
  if (update.operands[0] != current || next.type() != loop.results[i].type() || can_fail(update)) return std::nullopt;
  const Exprs target(update.body.begin() + 1, update.body.end());
  const int64_t axis = std::ranges::find(target, Expr(symbol_of(loop.regions[0]->parameters[0]))) - target.begin();
  if (axis == next.rank() || next.dim(axis) != loop.dims[0]) return std::nullopt;
  std::unordered_set<const Atom*> movers;
  for (int64_t other = 0; other < next.rank(); ++other) {
    if (other == axis || next.dim(other) == 1) continue;
    const Atom* index = target[other].dim().value_or(0).as_atom();
    if (!index || index->kind != AtomKind::index || index->operands[0] != next.dim(other) ||
        !movers.insert(index).second)
      return std::nullopt;
  }
  bool reads_itself = false;
  for_each_node(update.body[0], [&](const Expr& part) {
    reads_itself |= is_load(part) && (part->tensor == next || part->tensor == current);
  });
  const bool assigns_once = std::ssize(movers) == std::ssize(update.dims) - std::ranges::count(update.dims, 1);
  return assigns_once && !reads_itself ? std::optional(axis) : std::nullopt;
}

Value assigned_slice(Builder& b, const Node& update, int64_t axis) {
  return b.map(removed(update.result().shape(), axis), [&](const Dims& own) {
    Dims index(update.dims.size());
    const Dims place = inserted(own, axis, 0);
    for (size_t i = 0; i < place.size(); ++i)
      if (const Atom* mover = update.body[1 + i]->dim.as_atom(); mover && mover->kind == AtomKind::index)
        index[mover->number] = place[i];
    int64_t next_index = std::ssize(own);
    return element_of(update, index, next_index);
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
        const std::optional<int64_t> filled_axis = axis_filled_in_turn(*node, i);
        if (!filled_axis && !is_only_appended_to(module_, *node, i)) continue;
        if (!readers) readers = count_readers(module_, *node->regions[0]);
        if (readers->at(carried_parameter(*node, i)) == 1 && readers->at(node->regions[0]->yields[i]) == 1)
          make_scan(b, *node, i, filled_axis);
      }
    }
    replacements_.apply(region.yields);
  }

 private:
  void make_scan(Builder& b, Node& loop, size_t i, std::optional<int64_t> filled_axis) {
    Region& body = *loop.regions[0];
    const Node& adding = *body.yields[i].node();
    const int64_t axis = filled_axis.value_or(adding.number);
    const Value first = loop.operands[i], result = loop.results[i];
    std::erase(body.nodes, &adding);
    loop.operands = removed(loop.operands, int64_t(i));
    loop.results = removed(loop.results, int64_t(i));
    body.parameters = removed(body.parameters, int64_t(i) + 1);
    body.yields = removed(body.yields, int64_t(i));

    Builder inside(module_, body);
    inside.set_source(adding.source);
    const Value slice = body.yields.emplace_back(filled_axis ? assigned_slice(inside, adding, axis)
                                                             : inside.concat(removed(adding.operands, 0), axis));
    const Value scan =
        module_.add_result(loop, Type::tensor(slice.dtype(), inserted(slice.shape(), 0, max(loop.dims[0], 0))));
    b.set_source(adding.source);
    if (filled_axis)
      return replacements_.add(result, narrow_axis(b, move_axis(b, scan, 0, axis), axis, 0, result.dim(axis)));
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
