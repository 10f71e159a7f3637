#include "compiler/passes/find_scans.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

// A carried value that only collects one slice along `axis` in each trip, by the node `adding`.
class Collector {
 public:
  Collector(Module& module, Node& loop, size_t i)
      : module_(module), loop_(loop), body_(*loop.regions[0]), i_(i), adding_(body_.yields[i].node()) {}

  bool is_found() {
    const Value before = carried_parameter(loop_, i_);
    if (!adding_ || adding_->parent != &body_ || adding_->operands.empty() || adding_->operands[0] != before ||
        std::ranges::count(adding_->operands, before) != 1)
      return false;
    return (adding_->op == Op::concat ? appends() : adding_->op == Op::update && assigns()) && is_never_read();
  }

  // Gives the loop the scan, and gives what stands for the carried value's result. `after` builds behind the loop.
  Value make_scan(Builder& after) {
    const Value old = loop_.results[i_], first = loop_.operands[i_];
    const Dim trips = max(loop_.dims[0], 0);
    const Value slice = build_slice();
    body_.yields.push_back(slice);
    const Value scan = module_.add_result(loop_, Type::tensor(slice.dtype(), inserted(slice.shape(), 0, trips)));
    Value all = move_axis(after, scan, 0, axis_);
    if (adding_->op == Op::concat) {
      all = after.concat({first, all}, axis_);
      const Value length = after.scalars(DType::i64, {}, {all.dim(axis_)});
      Node* read = module_.new_node({.op = Op::read, .operands = {length}, .parent = loop_.parent, .source = loop_.source});
      module_.redefine(old.dim(axis_), *loop_.parent->nodes.emplace_back(read));
    }
    return after.map(old.shape(), [&](const Dims& index) { return all[index]; });
  }

 private:
  bool appends() {
    axis_ = adding_->number;
    return adding_->operands.size() == 2 && adding_->operands[1].dim(axis_) == 1 &&
           only_new_axis(module_, loop_.results[i_]) == axis_;
  }

  bool assigns() {
    const Value result = adding_->result();
    if (result.type() != loop_.operands[i_].type() || can_fail(*adding_)) return false;
    const Exprs target(adding_->body.begin() + 1, adding_->body.end());
    axis_ = std::ranges::find(target, Expr(symbol_of(body_.parameters[0]))) - target.begin();
    if (axis_ == result.rank() || result.dim(axis_) != loop_.dims[0]) return false;
    std::vector<const Atom*> seen;
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      if (axis == axis_ || result.dim(axis) == 1) continue;
      const Atom* index = target[axis].dim().value_or(0).as_atom();
      if (!index || index->kind != AtomKind::index || index->operands[0] != result.dim(axis) ||
          std::ranges::count(seen, index) > 0)
        return false;
      seen.push_back(index);
    }
    bool reads_result = false;
    for_each_node(adding_->body[0], [&](const Expr& part) { reads_result |= is_load(part) && part->tensor == result; });
    return !reads_result && std::ssize(seen) == std::ssize(adding_->dims) - std::ranges::count(adding_->dims, 1);
  }

  bool is_never_read() const {
    const auto is_own = [&](Value value) { return value == carried_parameter(loop_, i_) || value == adding_->result(); };
    int64_t uses = std::ranges::count_if(body_.yields, is_own);
    for_each_node(body_, [&](const Node& node) {
      if (&node != adding_) for_each_use(module_, node, [&](Value value) { uses += is_own(value); });
      for (const Region* region : node.regions) uses += std::ranges::count_if(region->yields, is_own);
    });
    return uses == 1;
  }

  Value build_slice() {
    Builder b(module_, body_);
    b.set_source(adding_->source);
    if (adding_->op == Op::concat) return pick(b, adding_->operands[1], axis_, 0);
    return b.map(removed(adding_->result().shape(), axis_), [&](const Dims& own) {
      Dims index(adding_->dims.size());
      const Dims place = inserted(own, axis_, 0);
      for (int64_t axis = 0; axis < std::ssize(place); ++axis)
        if (const Atom* mover = adding_->body[1 + axis]->dim.as_atom(); mover && mover->kind == AtomKind::index)
          index[mover->number] = place[axis];
      int64_t next_index = std::ssize(own);
      return element_of(*adding_, index, next_index);
    });
  }

  Module& module_;
  Node& loop_;
  Region& body_;
  size_t i_;
  const Node* adding_;
  int64_t axis_ = 0;
};

void find_scans_in(Module& module, Region& region, Replacements& replacements) {
  Builder b(module, region);
  for (Node* node : std::exchange(region.nodes, {})) {
    replacements.apply(*node);
    for (Region* inner : node->regions) find_scans_in(module, *inner, replacements);
    region.nodes.push_back(node);
    b.set_source(node->source);
    for (size_t i = 0; node->op == Op::loop && !has_early_exit(*node) && i < carried_count(*node); ++i) {
      if (Collector collector(module, *node, i); collector.is_found()) {
        const Value all = collector.make_scan(b);
        replacements.add(node->results[i], all);
      }
    }
  }
  replacements.apply(region.yields);
}

}  // namespace

void find_scans(Module& module) {
  Replacements replacements;
  for (const IrFunction& function : module.functions) find_scans_in(module, *function.body, replacements);
}

}  // namespace pliant
