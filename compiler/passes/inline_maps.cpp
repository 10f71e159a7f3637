#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <unordered_set>

#include "compiler/lowering/cost.h"
#include "compiler/lowering/group.h"
#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

constexpr size_t kMaxAbsorbedSources = 16;
constexpr int64_t kLongSlice = 256;

bool is_map_or_view(const Node& node) { return node.op == Op::map || node.op == Op::view; }

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

// The index of a load, guarded or not, if no part of it comes from data.
std::optional<Dims> formula_of(const Expr& load) {
  Dims index;
  for (const Expr& position : index_of(load)) {
    if (!position.dim()) return std::nullopt;
    index.push_back(position->dim);
  }
  return index;
}

// The numbers of the indices that `position` tells apart: one that moves it alone, or the two of windows that do not
// overlap, as in 2 * i + tap.
std::vector<int64_t> indices_told_by(const Dim& position) {
  const Dim moving = position - without_indices(position);
  std::vector<Term> terms(moving.terms().begin(), moving.terms().end());
  std::ranges::sort(terms, {}, [](const Term& term) { return std::abs(term.coefficient); });
  std::vector<int64_t> numbers;
  Dim reach = 0;
  for (const Term& term : terms) {
    const int64_t step = std::abs(term.coefficient);
    if (term.factors.size() != 1 || term.factors[0]->kind != AtomKind::index || less(reach, step) != 1) return {};
    reach = reach + (term.factors[0]->operands[0] - 1) * step;
    numbers.push_back(term.factors[0]->number);
  }
  return numbers;
}

// Whether different values of the `running` indices load different elements.
bool loads_each_once(std::vector<int64_t> running, const Dims& index) {
  for (const Dim& position : index)
    for (const int64_t number : indices_told_by(position)) std::erase(running, number);
  return running.empty();
}

// Under a guard an element is computed at indices that do not exist too, so it must be short and unable to fail.
bool can_be_guarded(const Node& map) { return !has_reduction(map.body[0]) && !can_fail(map); }

Expr guarded(const Expr& guard, const Expr& element) {
  const auto protect = [&](const Expr& load) -> std::optional<Expr> {
    const std::optional<Dims> index = plain_index_of(load);
    const auto is_inside = [](const Dim& position, const Dim& size) {
      return both(less_equal(0, position), less(position, size)) == 1;
    };
    if (index && std::ranges::equal(*index, load->tensor.shape(), is_inside)) return std::nullopt;
    return load_if(load->operation == Operation::load ? guard : guard & load->operands.back(), load->tensor,
                   {index_of(load).begin(), index_of(load).end()});
  };
  return select(guard, rewrite(element, {.load = protect}), constant_bits(element.type(), 0));
}

// How often `user` runs for each time that `map` does, or nothing if `map` should not move there. In a loop it is
// spared a trip through memory, but only a long slice is computed as quickly as the whole.
std::optional<Dim> runs_for_each(const Node& user, const Node& map) {
  if (user.parent == map.parent) return 1;
  const Node* loop = user.parent->owner;
  if (loop->op != Op::loop || loop->parent != map.parent || user.op != Op::map || !can_be_guarded(map) ||
      when_small(product(user.result().shape())) < kLongSlice)
    return std::nullopt;
  return max(loop->dims[0], 0);
}

// How many elements of each map its users load, or nothing if one of them needs it in memory.
class Demand {
 public:
  explicit Demand(const Region& body) {
    keep(body.yields);
    for_each_node(body, [&](const Node& node) {
      for (const Region* region : node.regions) keep(region->yields);
      if (!is_map_or_view(node)) return keep(node.operands);
      std::unordered_set<Expr, ExprHash> seen;
      const auto axes = loop_axes(node.result().shape());
      count(node, node.body[0], product(node.result().shape()), {axes.begin(), axes.end()}, seen);
    });
  }

  bool allows_inlining(Value value) const {
    return value.node() && value.node()->op == Op::map && !kept_.contains(value) &&
           proves_less_equal(loads_.at(value), product(value.shape()));
  }

 private:
  void keep(const Values& values) { kept_.insert(values.begin(), values.end()); }

  void count(const Node& user, const Expr& expr, const Dim& times, std::vector<int64_t> running,
             std::unordered_set<Expr, ExprHash>& seen) {
    if (!seen.insert(expr).second) return;
    if (is_load(expr)) {
      const Value tensor = expr->tensor;
      const std::optional<Dims> index = formula_of(expr);
      const bool is_guarded = expr->operation == Operation::load_if;
      const std::optional<Dim> runs = is_op(tensor, Op::map) ? runs_for_each(user, *tensor.node()) : std::nullopt;
      if (!index || !runs || (is_guarded && !can_be_guarded(*tensor.node()))) kept_.insert(tensor);
      // Padding loads more than there is, but nothing twice.
      const bool is_padding = is_guarded && index && loads_each_once(running, *index);
      if (!kept_.contains(tensor))
        loads_[tensor] = loads_[tensor] + *runs * (is_padding ? product(tensor.shape()) : times);
    }
    const Dim inner_times = is_reduction(expr->operation) ? times * expr->dim.as_atom()->operands[0] : times;
    if (is_reduction(expr->operation)) running.push_back(expr->dim.as_atom()->number);
    for (const Expr& operand : expr->operands) count(user, operand, inner_times, running, seen);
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
    if (!grown.is_within_limits() || (load->operation == Operation::load_if && !can_be_guarded(map)))
      return std::nullopt;
    size = grown;
    user.absorbed.push_back(map.source);
    user.absorbed.insert(user.absorbed.end(), map.absorbed.begin(), map.absorbed.end());
    const Expr element = element_of(map, *formula_of(load), next_index);
    return entry->second = load->operation == Operation::load ? element : guarded(load->operands.back(), element);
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
