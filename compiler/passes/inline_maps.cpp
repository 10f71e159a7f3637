#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

constexpr size_t kMaxAbsorbedSources = 16;

bool is_map_or_view(const Node& node) { return node.op == Op::map || node.op == Op::view; }

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

// How many elements of each map its users load, or nothing if one of them needs it in memory.
class Demand {
 public:
  explicit Demand(const Region& body) {
    keep(body.yields);
    for_each_node(body, [&](const Node& node) {
      for (const Region* region : node.regions) keep(region->yields);
      if (!is_map_or_view(node)) return keep(node.operands);
      std::unordered_set<Expr, ExprHash> seen;
      count(node, node.body[0], product(node.result().shape()), seen);
    });
  }

  bool allows_inlining(Value value) const {
    return value.node() && value.node()->op == Op::map && !kept_.contains(value) &&
           proves_less_equal(loads_.at(value), product(value.shape()));
  }

 private:
  void keep(const Values& values) { kept_.insert(values.begin(), values.end()); }

  void count(const Node& user, const Expr& expr, const Dim& times, std::unordered_set<Expr, ExprHash>& seen) {
    if (!seen.insert(expr).second) return;
    if (is_load(expr)) {
      if (!plain_index_of(expr) || expr->tensor.region() != user.parent) kept_.insert(expr->tensor);
      if (!kept_.contains(expr->tensor)) loads_[expr->tensor] = loads_[expr->tensor] + times;
    }
    const Dim inner_times = is_reduction(expr->operation) ? times * expr->dim.as_atom()->operands[0] : times;
    for (const Expr& operand : expr->operands) count(user, operand, inner_times, seen);
  }

  std::unordered_set<Value> kept_;
  std::unordered_map<Value, Dim> loads_;
};

int64_t first_unused_index(const Node& map) {
  int64_t next = map.result().rank();
  for_each_node(map.body[0], [&](const Expr& part) {
    if (is_reduction(part->operation)) next = std::max(next, part->dim.as_atom()->number + 1);
  });
  return next;
}

void inline_into(Node& user, const std::function<bool(Value)>& is_inlined) {
  KernelSize size = KernelSize::of(user);
  int64_t next_index = first_unused_index(user);
  std::unordered_map<Expr, std::optional<Expr>, ExprHash> done;
  rewrite_loads(user, [&](const Expr& load) -> std::optional<Expr> {
    if (!is_inlined(load->tensor)) return std::nullopt;
    const auto [entry, is_new] = done.try_emplace(load);
    if (!is_new) return entry->second;
    const Node& map = *load->tensor.node();
    const KernelSize grown = size + KernelSize::of(map);
    if (!grown.is_within_limits()) return std::nullopt;
    size = grown;
    user.absorbed.push_back(map.source);
    user.absorbed.insert(user.absorbed.end(), map.absorbed.begin(), map.absorbed.end());
    return entry->second = element_of(map, *plain_index_of(load), next_index);
  });
  std::ranges::sort(user.absorbed);
  user.absorbed.erase(std::ranges::unique(user.absorbed).begin(), user.absorbed.end());
  user.absorbed.resize(std::min(user.absorbed.size(), kMaxAbsorbedSources));
}

}  // namespace

void inline_maps(Module& module) {
  for (const IrFunction& function : module.functions) {
    const Demand demand(*function.body);
    // Decided before any body changes: a view that takes in its source is a map from then on, but was not counted as
    // one.
    std::unordered_set<Value> inlined;
    for_each_node(*function.body, [&](const Node& node) {
      for (const Value operand : node.operands)
        if (demand.allows_inlining(operand)) inlined.insert(operand);
    });
    const auto is_inlined = [&](Value value) { return inlined.contains(value); };
    for_each_node(*function.body, [&](Node& node) {
      if (is_map_or_view(node) && std::ranges::any_of(node.operands, is_inlined)) inline_into(node, is_inlined);
    });
  }
}

}  // namespace pliant
