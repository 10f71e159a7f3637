#include <algorithm>
#include <unordered_set>

#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

constexpr size_t kMaxSiblings = 16;

using Siblings = std::vector<Node*>;

bool are_packed_alike(const Node& a, const Node& b) {
  return a.dims == b.dims && a.operands[1].dtype() == b.operands[1].dtype() &&
         a.operands[1].dim(1) == b.operands[1].dim(1);
}

// Finds the siblings in a region, and moves their weights to its start, ahead of the first of them.
class SiblingSearch {
 public:
  SiblingSearch(const Module& module, Region& region) : module_(module), region_(region) {}

  void add_to(std::unordered_map<const Node*, Siblings>& by_first) {
    std::unordered_map<Value, Siblings> by_input;
    for (Node* node : region_.nodes) {
      if (can_lead(*node)) early_.insert(node->result());
      if (is_candidate(*node)) {
        Siblings& siblings = by_input[node->operands[0]];
        if (siblings.empty() || (siblings.size() < kMaxSiblings && are_packed_alike(*siblings[0], *node)))
          siblings.push_back(node);
      }
      for (Region* inner : node->regions) SiblingSearch(module_, *inner).add_to(by_first);
    }
    for (const auto& [input, siblings] : by_input) {
      if (siblings.size() < 2) continue;
      by_first[siblings[0]] = siblings;
      for (const Node* sibling : siblings) std::ranges::for_each(weights_of(*sibling), [&](Value x) { move_up(x); });
    }
    std::ranges::stable_partition(region_.nodes, [&](const Node* node) { return moved_.contains(node); });
  }

 private:
  static std::span<const Value> weights_of(const Node& matmul) { return std::span(matmul.operands).subspan(1); }
  bool is_early(Value value) const { return !value.node() || value.region() != &region_ || early_.contains(value); }

  // A view moves only if its place is fixed: no check stands behind that.
  bool can_lead(const Node& node) const {
    const auto is_fixed = [](const Expr& position) {
      return std::ranges::all_of(position->dim.leaves(),
                                 [](const Atom* leaf) { return leaf->kind == AtomKind::index; });
    };
    const bool is_safe = node.op == Op::constant || node.op == Op::pack ||
                         (node.op == Op::view && std::ranges::all_of(node.body[0]->operands, is_fixed) &&
                          fixed_shape(node.operands[0].shape()));
    return is_safe && needs_nothing_from(module_, region_, node, [&](Value x) { return is_early(x); });
  }

  bool is_candidate(const Node& node) const {
    if (node.op != Op::matmul || node.result().rank() != 2 || !fixed_shape(node.operands[1].shape()) ||
        !node.result().dim(1).is_constant() || !node.operands[0].dim(1).is_constant())
      return false;
    return std::ranges::all_of(weights_of(node), [&](Value x) { return is_early(x); }) &&
           (node.operands.size() == 2 || repeats_one_row(node.operands[2]));
  }

  static bool repeats_one_row(Value addend) {
    if (addend.dim(0) == 1) return true;
    const auto is_along_rows = [](const Expr& position) {
      return std::ranges::any_of(position->dim.leaves(), [](const Atom* leaf) { return leaf->number == 0; });
    };
    return is_op(addend, Op::view) && std::ranges::none_of(addend.node()->body[0]->operands, is_along_rows);
  }

  void move_up(Value value) {
    if (!early_.contains(value) || !moved_.insert(value.node()).second) return;
    for (const Value operand : value.node()->operands) move_up(operand);
  }

  const Module& module_;
  Region& region_;
  std::unordered_set<Value> early_;
  std::unordered_set<const Node*> moved_;
};

// Each sibling's columns start a panel, so their packed matrices join as they are.
void merge(const Siblings& siblings, Builder& b, Replacements& replacements) {
  const Value input = siblings[0]->operands[0];
  const bool has_addend = std::ranges::any_of(siblings, [](const Node* node) { return node->operands.size() > 2; });
  Values panels, rows;
  Dims starts{0};
  for (const Node* sibling : siblings) {
    const Dim width = panels.emplace_back(replacements(sibling->operands[1])).dim(0) * matrix::kPanelWidth;
    starts.push_back(starts.back() + width);
    if (!has_addend) continue;
    rows.push_back(b.map({width}, [&](const Dims& i) {
      if (sibling->operands.size() == 2) return constant(sibling->result().dtype(), 0);
      return load_if(Expr(i[0]) < sibling->result().dim(1), replacements(sibling->operands[2]), {Dim(0), i[0]});
    }));
  }
  starts.pop_back();
  const Dim columns = starts.back() + siblings.back()->result().dim(1);
  const Value row = has_addend ? b.concat(rows, 0) : Value();
  const Value addend = row ? b.map({input.dim(0), columns}, [&](const Dims& i) { return row[{i[1]}]; }) : Value();
  const Value merged = b.packed_matmul(input, b.concat(panels, 0), columns, addend, siblings[0]->dims);
  for (size_t i = 0; i < siblings.size(); ++i) {
    if (i > 0) merged.node()->absorbed.push_back(siblings[i]->source);
    replacements.add(siblings[i]->result(), narrow_axis(b, merged, 1, starts[i], siblings[i]->result().dim(1)));
  }
}

}  // namespace

void merge_products(Module& module) {
  std::unordered_map<const Node*, Siblings> by_first;
  for (const IrFunction& function : module.functions) SiblingSearch(module, *function.body).add_to(by_first);
  if (by_first.empty()) return;
  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    if (const auto found = by_first.find(&node); found != by_first.end()) merge(found->second, b, replacements);
  });
}

}  // namespace pliant
