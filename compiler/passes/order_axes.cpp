#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

#include "compiler/lowering/group.h"
#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// A tensor's axes, from the outermost in memory to the innermost.
using Order = std::vector<int64_t>;

constexpr int64_t kTypicalSize = 64;
constexpr int64_t kShortAxis = 8;

Order plain_order(int64_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order inverse(const Order& order) {
  Order result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int64_t>(i);
  return result;
}

double typical_magnitude(const Dim& dim) {
  const Dim value = substitute(dim, [](const Atom&) { return Dim(kTypicalSize); });
  return std::abs(static_cast<double>(value.constant_term()));
}

// About how far `load` moves in memory when `index` moves by one.
double distance(const Expr& load, const Atom* index) {
  double total = 0, stride = 1;
  for (int64_t axis = load->tensor.rank(); axis-- > 0;
       stride *= std::max(typical_magnitude(load->tensor.dim(axis)), 1.0)) {
    const Expr& position = load->operands[axis];
    bool moves = false;
    for_each_node(position, [&](const Expr& part) { moves |= part->dim.mentions(index); });
    const std::optional<Dim> step = position.dim() ? coefficient_of(position->dim, index) : std::nullopt;
    if (moves) total += stride * (step ? std::max(typical_magnitude(*step), 1.0) : 1);
  }
  return total;
}

// The order in which `load` goes through memory as the map `node` runs. Nothing, if it repeats along an axis.
std::optional<Order> order_of(Module& module, const Node& node, const Expr& load) {
  const Dims& shape = node.result().shape();
  const std::vector<size_t> axes = loop_axes(shape);
  std::vector<double> distances(shape.size());
  for (const size_t axis : axes) {
    distances[axis] = distance(load, module.dims.index(static_cast<int64_t>(axis), shape[axis]).as_atom());
    if (distances[axis] == 0) return std::nullopt;
  }
  std::vector<size_t> sorted = axes;
  std::ranges::stable_sort(sorted, std::greater(), [&](size_t axis) { return distances[axis]; });
  Order order = plain_order(std::ssize(shape));
  // Only the innermost axis is worth a change, and only if it fills a vector.
  if (axes.empty() || sorted.back() == axes.back() || shape[sorted.back()].range().high < kShortAxis) return order;
  for (size_t i = 0; i < axes.size(); ++i) order[axes[i]] = static_cast<int64_t>(sorted[i]);
  return order;
}

class AxisOrdering {
 public:
  explicit AxisOrdering(Module& module) : module_(module) {
    for (const IrFunction& function : module.functions) {
      for_each_node(*function.body, [&](const Node& node) {
        const bool takes_any_order =
            node.op == Op::map || node.op == Op::view || node.op == Op::concat || node.op == Op::pack;
        if (takes_any_order) has_flexible_user_.insert(node.operands.begin(), node.operands.end());
      });
    }
  }

  void operator()(Node& node, Builder& b, Replacements& replacements) const {
    if ((node.op != Op::map && node.op != Op::concat) || !has_flexible_user_.contains(node.result())) return;
    const Value result = node.result();
    if (loop_axes(result.shape()).size() < 2) return;
    const Order order = best_order(node);
    if (order == plain_order(result.rank())) return;
    replacements.add(result, transpose(b, in_order(node, order, b), inverse(order)));
  }

 private:
  // That of most operands. In a tie the plain order loses, so that a run of maps settles on the other.
  Order best_order(const Node& node) const {
    Order best = plain_order(node.result().rank());
    std::map<Order, int> votes;
    const auto vote = [&](const Node& reader, const Expr& load) {
      if (const std::optional<Order> order = order_of(module_, reader, load)) ++votes[*order];
    };
    if (node.op == Op::map) {
      for_each_node(node.body[0], [&](const Expr& part) {
        if (is_load(part) && !is_op(part->tensor, Op::constant)) vote(node, part);
      });
    } else {
      for (const Value part : node.operands)
        is_op(part, Op::view) ? vote(*part.node(), part.node()->body[0]) : void(++votes[best]);
    }
    int most = 0;
    for (const auto& [order, count] : votes)
      if (count >= most) std::tie(best, most) = std::tie(order, count);
    return best;
  }

  static Value in_order(const Node& node, const Order& order, Builder& b) {
    const Order places = inverse(order);
    if (node.op == Op::concat) {
      Values parts;
      for (const Value part : node.operands) parts.push_back(transpose(b, part, order));
      return b.concat(parts, places[node.number]);
    }
    Dims shape;
    for (const int64_t axis : order) shape.push_back(node.result().dim(axis));
    return b.map(shape, [&](const Dims& index) {
      Dims own;
      for (const int64_t place : places) own.push_back(index[place]);
      int64_t next_index = std::ssize(index);
      return element_of(node, own, next_index);
    });
  }

  Module& module_;
  std::unordered_set<Value> has_flexible_user_;
};

}  // namespace

void order_axes(Module& module) { edit_nodes(module, AxisOrdering(module)); }

}  // namespace pliant
