#include <algorithm>

#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// The index of the one element of carried value `i` that each trip sets, if it depends on nothing but the trip.
std::optional<Dims> stored_index(const Module& module, const Node& loop, size_t i) {
  const Region& body = *loop.regions[0];
  const Value next = body.yields[i];
  if (!is_op(next, Op::update) || next.region() != &body || is_boxed(module, loop.results[i])) return std::nullopt;
  const Node& update = *next.node();
  if (update.operands[0] != carried_parameter(loop, i) || !update.dims.empty() || is_narrow(next.dtype()))
    return std::nullopt;
  // The value is computed once more after the store, where the old table would have to be a copy.
  bool is_plain = true;
  for_each_node(update.body[0], [&](const Expr& part) {
    is_plain &= !is_load(part) || (part->tensor != next && part->tensor != update.operands[0]);
  });
  Dims index;
  for (const Expr& position : std::span(update.body).subspan(1)) {
    if (!position.dim()) return std::nullopt;
    for_each_definer(module, index.emplace_back(position->dim),
                     [&](Value definer) { is_plain &= definer.region() != &body || definer == body.parameters[0]; });
  }
  return is_plain ? std::optional(index) : std::nullopt;
}

Dims in_trip(Dims index, const Dim& counter, const Dim& trip) {
  for (Dim& position : index)
    position = substitute(position,
                          [&](const Atom& leaf) { return leaf.self == counter ? std::optional(trip) : std::nullopt; });
  return index;
}

// Each trip waits for the carried element, so min(min(a, carried), b) becomes min(min(a, b), carried).
std::optional<Expr> compared_last(const Expr& outer, Value carried) {
  const Operation extreme = outer->operation;
  if (extreme != Operation::min && extreme != Operation::max) return std::nullopt;
  for (const size_t i : {0, 1}) {
    const Expr& inner = outer->operands[i];
    for (size_t j = 0; inner->operation == extreme && j < 2; ++j)
      if (const Expr& own = inner->operands[j]; is_load(own) && own->tensor == carried)
        return apply(extreme, {apply(extreme, {inner->operands[1 - j], outer->operands[1 - i]}), own});
  }
  return std::nullopt;
}

void carry(Builder& outside, Node& loop, size_t i, const Dims& stored) {
  Module& module = outside.module();
  Region& body = *loop.regions[0];
  const Dim counter = symbol_of(body.parameters[0]);
  const Value table = carried_parameter(loop, i);
  const Dims previous = in_trip(stored, counter, counter - 1);
  const auto is_previous = [&](const Expr& part) {
    return is_load(part) && part->tensor == table && plain_index_of(part) == previous;
  };
  std::vector<Node*> readers;
  for (Node* node : body.nodes) {
    bool reads = false;
    if (node->op == Op::map) for_each_node(node->body[0], [&](const Expr& part) { reads |= is_previous(part); });
    if (reads) readers.push_back(node);
  }
  if (readers.empty()) return;

  // Where the first trip's index is out of bounds, the loop does not run, or fails a check before it loads.
  const Dims start = in_trip(stored, counter, -1);
  Dim is_inside = 1;
  for (int64_t axis = 0; axis < table.rank(); ++axis)
    is_inside = both(is_inside, both(less_equal(0, start[axis]), less(start[axis], table.dim(axis))));
  const Value first = outside.map({}, [&](const Dims&) {
    return load_if(Expr(0) < Expr(is_inside), loop.operands[i], {start.begin(), start.end()});
  });
  Builder inside(module, body);
  inside.set_source(body.yields[i].node()->source);
  const Expr& value = body.yields[i].node()->body[0];
  // A view would keep the table from being updated in place.
  const Value last = add_carried(module, loop, append_copy(outside, *loop.parent, first),
                                 inside.map({}, [&](const Dims&) { return value; }));
  for (Node* reader : readers) {
    rewrite_loads(*reader,
                  [&](const Expr& load) { return is_previous(load) ? std::optional(last[Dims()]) : std::nullopt; });
    reader->body[0] = rewrite(reader->body[0], {.part = [&](const Expr& part) { return compared_last(part, last); }});
    refresh_operands(*reader);
  }
}

}  // namespace

void carry_last_store(Module& module) {
  edit_nodes(module, [&](Node& loop, Builder& b, Replacements&) {
    for (size_t i = loop.op == Op::loop ? carried_count(loop) : 0; i-- > 0;)
      if (const std::optional<Dims> stored = stored_index(module, loop, i)) carry(b, loop, i, *stored);
  });
}

}  // namespace pliant
