#include "compiler/passes/row_chain.h"

#include <unordered_set>
#include <utility>

namespace pliant {
namespace {

using RowAxes = RowChain::RowAxes;

constexpr size_t kFarthestMember = 64;

RowAxes first_axes_of(const Dims& leading) {
  RowAxes axes(leading.size());
  for (size_t axis = 0; axis < leading.size(); ++axis)
    if (leading[axis] != 1) axes[axis] = {axis};
  return axes;
}

// The axes of `map` along which this load visits each row of a member once.
std::optional<RowAxes> axes_following(const RowChain& chain, const Node& map, const Expr& load) {
  const Dims& shape = map.result().shape();
  Dims loaded, own(shape.size());
  for (const Expr& position : index_of(load)) loaded.push_back(position.dim().value_or(-1));
  RowAxes found;
  for (const std::vector<size_t>& axes : chain.row_axes.at(load->tensor)) {
    const Dim position = row_position(load->tensor.shape(), loaded, axes);
    Dim covered = 1;
    std::vector<size_t> moving;
    for (const Atom* leaf : position.leaves()) {
      if (leaf->kind != AtomKind::index || leaf->number >= std::ssize(shape)) continue;
      if (std::exchange(own[leaf->number], leaf->self) != 0) return std::nullopt;
      moving.push_back(leaf->number);
      covered = covered * shape[leaf->number];
    }
    std::ranges::sort(moving);
    if (covered != chain.leading[found.size()] || position != row_position(shape, own, moving)) return std::nullopt;
    found.push_back(std::move(moving));
  }
  return found;
}

std::optional<RowAxes> axes_of_map(const RowChain& chain, const Node& map) {
  std::vector<std::optional<RowAxes>> all;
  for_each_node(map.body[0], [&](const Expr& part) {
    if (is_load(part) && chain.row_axes.contains(part->tensor)) all.push_back(axes_following(chain, map, part));
  });
  return !all.empty() && std::ranges::count(all, all[0]) == std::ssize(all) ? all[0] : std::nullopt;
}

// Whether `value` is a member whose rows lie one after another.
bool has_rows_in_order(const RowChain& chain, Value value) {
  if (!chain.row_axes.contains(value)) return false;
  std::vector<size_t> in_order;
  for (const std::vector<size_t>& axes : chain.row_axes.at(value)) std::ranges::copy(axes, back_inserter(in_order));
  size_t next = 0;
  for (size_t axis = 0; next < in_order.size(); ++axis) {
    if (value.shape()[axis] == 1) continue;
    if (in_order[next++] != axis) return false;
  }
  return true;
}

std::optional<RowAxes> axes_if_member(const RowChain& chain, const Node& node, bool takes_matmuls) {
  if (node.op == Op::map || node.op == Op::view) return axes_of_map(chain, node);
  if (!takes_matmuls || (node.op != Op::matmul && node.op != Op::reshape)) return std::nullopt;
  const Dims& shape = node.result().shape();
  const auto is_member = [&](Value x) { return chain.row_axes.contains(x); };
  const bool fits = !shape.empty() && Dims(shape.begin(), shape.end() - 1) == chain.leading &&
                    has_rows_in_order(chain, node.operands[0]) && std::ranges::count_if(node.operands, is_member) == 1;
  return fits ? std::optional(first_axes_of(chain.leading)) : std::nullopt;
}

}  // namespace

Dim row_position(const Dims& shape, const Dims& index, std::span<const size_t> axes) {
  Dim position = 0;
  for (const size_t axis : axes) position = position * shape[axis] + index[axis];
  return position;
}

RowChain::RowChain(const Module& module, std::span<Node* const> nodes, bool takes_matmuls)
    : leading(nodes[0]->result().shape()), members{nodes[0]} {
  leading.pop_back();
  row_axes[nodes[0]->result()] = first_axes_of(leading);
  std::unordered_set<Value> late;
  size_t independent_count = 0, dependent_count = 0;  // Up to the last member.
  for (Node* node : nodes.first(std::min(nodes.size(), kFarthestMember)).subspan(1)) {
    bool needs_member = false, needs_late = false;
    for_each_use(module, *node, [&](Value used) {
      needs_member |= row_axes.contains(used);
      needs_late |= late.contains(used);
    });
    // Nothing moves past a write, or ahead of a check.
    if (!is_pure(node->op) && (node->op != Op::check || needs_member || needs_late)) break;
    if (!needs_member && !needs_late) {
      independent.push_back(node);
    } else if (std::optional<RowAxes> axes = needs_late ? std::nullopt : axes_if_member(*this, *node, takes_matmuls)) {
      members.push_back(node);
      row_axes[node->result()] = *std::move(axes);
      independent_count = independent.size();
      dependent_count = dependent.size();
    } else {
      dependent.push_back(node);
      late.insert(node->result());
    }
  }
  independent.resize(independent_count);
  dependent.resize(dependent_count);
}

}  // namespace pliant
