// Where to look for the steps of unrolled loops. copies/ matches them and builds the loops.
#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/passes/copies/roll_up.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// Fewer steps, or fewer nodes in all, are better left to fusion.
constexpr size_t kMinSteps = 8, kMinNodes = 48;
// The last steps may differ from the rest, and a step may hold several nodes of one kind.
constexpr size_t kLastNodesTried = 4, kPartnersTried = 12;
// These keep the search linear. Each loop that is found takes one more look at its region.
constexpr int64_t kBaseBudget = 1'000'000, kBudgetPerNode = 64;
constexpr int kMaxLoops = 64;

class Search {
 public:
  Search(Module& module, Region& region)
      : module_(module),
        region_(region),
        patterns_(region),
        budget_(kBaseBudget + kBudgetPerNode * std::ssize(region.nodes)) {}

  bool recover_one() { return recover_recurrence() || recover_joined_steps(); }

 private:
  // Nodes of one form that follow the same weights most closely, each kind by depth in the graph.
  std::vector<std::vector<Node*>> kinds() const {
    struct Facts {
      size_t users = 0, depth = 0, weights = 0;
    };
    std::vector<Facts> facts(module_.value_count());
    for (const Node* node : region_.nodes)
      for (const Value operand : node->operands) ++facts[operand.id()].users;

    std::vector<std::vector<Node*>> kinds;
    std::unordered_map<size_t, size_t> numbers;
    for (Node* node : region_.nodes) {
      Facts deepest;
      size_t weights = 0;
      for (const Value operand : node->operands) {
        const Facts& known = facts[operand.id()];
        if (known.depth > deepest.depth) deepest = known;
        if (known.users >= kMinSteps && (!operand.node() || is_op(operand, Op::constant) || is_op(operand, Op::pack)))
          weights = hash_combine(weights, operand.id() + 1);
      }
      if (weights == 0) weights = deepest.weights;
      for (const Value result : node->results)
        facts[result.id()] = {facts[result.id()].users, deepest.depth + 1, weights};
      if (!patterns_.of(node) || node->operands.empty()) continue;
      const auto [entry, is_new] = numbers.try_emplace(hash_combine(weights, patterns_.of(node)->form), kinds.size());
      (is_new ? kinds.emplace_back() : kinds[entry->second]).push_back(node);
    }
    std::erase_if(kinds, [](const std::vector<Node*>& kind) { return kind.size() < kMinSteps; });
    for (std::vector<Node*>& kind : kinds)
      std::ranges::stable_sort(kind, {}, [&](const Node* node) { return facts[node->result().id()].depth; });
    return kinds;
  }

  std::optional<Copies> recurrence_that_ends(std::span<Node* const> nodes) {
    for (Node* before : nodes | std::views::reverse | std::views::drop(1) | std::views::take(kPartnersTried)) {
      std::optional<Copies> copies = Copies::propose(patterns_, nodes.back(), before, budget_);
      if (copies && copies->is_recurrence()) return copies;
    }
    return std::nullopt;
  }

  bool recover_recurrence() {
    // Layers go from the bottom up, so that each is a loop of its own. A step is best cut where it carries least.
    std::multimap<std::tuple<bool, size_t, int64_t>, Copies> proposals;
    for (const std::vector<Node*>& kind : kinds()) {
      for (size_t skipped = 0; skipped < kLastNodesTried; ++skipped) {
        std::optional<Copies> copies = recurrence_that_ends(std::span(kind).first(kind.size() - skipped));
        if (!copies) continue;
        const auto end = static_cast<int64_t>(patterns_.of(copies->steps[0].back())->position);
        const std::tuple rank(copies->holds_another_recurrence(), copies->carried.size(), -end);
        proposals.emplace(rank, *std::move(copies));
      }
    }
    return std::ranges::any_of(std::views::values(proposals), [&](Copies& copies) { return attempt(copies, {}); });
  }

  // Steps that carry nothing are found by the concat of their results.
  bool recover_joined_steps() {
    for (Node* node : region_.nodes) {
      const std::span<const Value> parts = node->operands;
      for (size_t end = parts.size(); node->op == Op::concat && end >= kMinSteps; --end) {
        std::optional<Copies> copies =
            Copies::propose(patterns_, parts[end - 1].node(), parts[end - 2].node(), budget_);
        if (copies && parts[end - 1].node()->results.size() == 1 && attempt(*copies, parts.first(end), node))
          return true;
      }
    }
    return false;
  }

  bool attempt(Copies& copies, std::span<const Value> lasts, Node* concat = nullptr) {
    if (budget_ < 0) return false;
    copies.find_steps(patterns_, lasts);
    const size_t steps = copies.steps.size(), nodes = steps * copies.uses.size();
    budget_ -= static_cast<int64_t>(nodes);
    const bool are_slices = concat && copies.uses.size() == 1 && copies.steps[0][0]->op == Op::view;
    if (steps < kMinSteps || (nodes < kMinNodes && !are_slices)) return false;
    budget_ -= std::ssize(region_.nodes);
    return roll_up(module_, patterns_, copies, {concat, lasts.size() - steps});
  }

  Module& module_;
  Region& region_;
  Patterns patterns_;
  int64_t budget_;
};

void recover_in(Module& module, Region& region, int depth, int& loops_left) {
  if (depth + 1 >= kMaxRegionDepth) return;
  while (loops_left > 0 && region.nodes.size() >= kMinSteps && Search(module, region).recover_one()) {
    --loops_left;
    remove_dead_code(module);
  }
  for (const Node* node : std::vector(region.nodes))
    for (Region* inner : node->regions) recover_in(module, *inner, depth + 1, loops_left);
}

}  // namespace

void recover_loops(Module& module) {
  int loops_left = kMaxLoops;
  for (const IrFunction& function : module.functions) recover_in(module, *function.body, 0, loops_left);
}

}  // namespace pliant
