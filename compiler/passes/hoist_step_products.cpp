#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// With more rows than this a step's product runs at full speed, and results for all steps would only leave the cache.
constexpr int64_t kFewRows = 16;

class StepProducts {
 public:
  StepProducts(Node& loop, Builder& outside)
      : module_(outside.module()), body_(*loop.regions[0]), outside_(outside), trips_(max(loop.dims[0], 0)) {}

  void hoist_into(std::unordered_map<const Node*, Value>& hoisted) {
    for (const Node* node : body_.nodes) {
      // What follows a check that stayed in the loop may rely on it.
      if (node->op == Op::check) return;
      if (node->op == Op::matmul && is_worth_hoisting(*node)) hoisted[node] = for_all_steps(*node);
    }
  }

 private:
  const Dim& counter() const { return symbol_of(body_.parameters[0]); }

  // Slices that move with the counter are parts of a tensor that exists, which bounds the size of all their products.
  bool is_step_slice(Value x) const {
    const auto moves = [&](const Expr& position) {
      const std::optional<Dim> step = coefficient_of(position->dim, counter().as_atom());
      return step && step != 0;
    };
    return is_op(x, Op::view) && std::ranges::any_of(x.node()->body[0]->operands, moves) &&
           std::ranges::none_of(x.shape(), [&](const Dim& size) { return size.mentions(counter().as_atom()); }) &&
           needs_nothing_from(module_, body_, *x.node(), [&](Value used) { return used == body_.parameters[0]; });
  }

  bool is_worth_hoisting(const Node& product) const {
    const Value x = product.operands[0];
    return x.rank() == 2 && x.dim(0).range().low <= kFewRows && is_step_slice(x) &&
           needs_nothing_from(module_, body_, product, [&](Value used) { return used == x; });
  }

  Value for_all_steps(const Node& product) {
    Builder& b = outside_;
    b.set_source(product.source);
    const Value x = product.operands[0];
    const Dim rows = x.dim(0), columns = product.result().dim(1);
    const Value slices = b.map({trips_, rows, x.dim(1)}, [&](const Dims& i) {
      return rewrite(x[{i[1], i[2]}], {.leaf = [&](const Atom& leaf) {
                       return &leaf == counter().as_atom() ? std::optional(i[0]) : std::nullopt;
                     }});
    });
    const auto repeated = [&](const Dims& i) { return product.operands[2][{mod(i[0], rows), i[1]}]; };
    const Value addend = product.operands.size() > 2 ? b.map({trips_ * rows, columns}, repeated) : Value();
    const Value all =
        b.packed_matmul(b.reshape(slices, {trips_ * rows, x.dim(1)}), product.operands[1], columns, addend);
    all.node()->absorbed = product.absorbed;
    return all;
  }

  Module& module_;
  Region& body_;
  Builder& outside_;
  Dim trips_;
};

}  // namespace

void hoist_step_products(Module& module) {
  std::unordered_map<const Node*, Value> hoisted;
  edit_nodes(module, [&](Node& node, Builder& b, Replacements&) {
    if (node.op == Op::loop && !has_early_exit(node)) StepProducts(node, b).hoist_into(hoisted);
  });
  if (hoisted.empty()) return;
  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    const auto found = hoisted.find(&node);
    if (found == hoisted.end()) return;
    const Dim rows = node.result().dim(0), counter = symbol_of(node.parent->parameters[0]);
    replacements.add(node.result(), narrow_axis(b, found->second, 0, counter * rows, rows));
  });
}

}  // namespace pliant
