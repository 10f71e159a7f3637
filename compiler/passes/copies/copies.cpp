#include "compiler/passes/copies/copies.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "compiler/passes/edit.h"

namespace pliant {
namespace {

using From = Copies::Use::From;

constexpr size_t kMaxMembers = 4096;

// Walks back from two nodes side by side, to where they use the same values or the first reaches the second's nodes.
// Gives the pairs on the way, in the region's order, or none if a pair differs.
std::vector<std::pair<Node*, Node*>> pair_up(const Patterns& patterns, Node* last, Node* before, int64_t& budget) {
  std::vector<std::pair<Node*, Node*>> pairs;
  std::unordered_set<const Node*> earlier;
  std::map<size_t, std::pair<Node*, Node*>, std::greater<>> waiting{{patterns.of(last)->position, {last, before}}};
  for (; !waiting.empty(); waiting.erase(waiting.begin())) {
    const auto [node, partner] = waiting.begin()->second;
    if (earlier.contains(node)) continue;
    const NodePattern *ours = patterns.of(node), *theirs = patterns.of(partner);
    if (--budget < 0 || pairs.size() == kMaxMembers || !theirs || theirs->form != ours->form) return {};
    pairs.emplace_back(node, partner);
    if (node->op != Op::constant) earlier.insert(partner);
    for (size_t i = 0; i < ours->uses.size(); ++i) {
      if (ours->uses[i] == theirs->uses[i]) continue;
      Node* used = ours->uses[i].node();
      // Layers with weights of their own are not steps.
      const bool is_weights = (node->op == Op::matmul || node->op == Op::convolve) && i == 1;
      if (!patterns.of(used) || (is_weights && used->op == Op::constant)) return {};
      waiting.try_emplace(patterns.of(used)->position, used, theirs->uses[i].node());
    }
  }
  std::ranges::reverse(pairs);
  return pairs;
}

// Makes the node of `value` the one at `place`, unless that cannot be.
bool assign(std::vector<Node*>& step, Copies::Place place, Value value) {
  Node*& member = step[place.member];
  if (!value.node() || result_number(value) != place.result || (member && member != value.node())) return false;
  member = value.node();
  return true;
}

}  // namespace

std::optional<Copies> Copies::propose(const Patterns& patterns, Node* last, Node* before, int64_t& budget) {
  if (!patterns.of(last) || last == before) return std::nullopt;
  const std::vector<std::pair<Node*, Node*>> pairs = pair_up(patterns, last, before, budget);
  if (pairs.empty()) return std::nullopt;
  std::unordered_map<const Node*, size_t> in_last, in_step_before;
  for (size_t member = 0; member < pairs.size(); ++member)
    in_last[pairs[member].first] = in_step_before[pairs[member].second] = member;

  Copies copies;
  copies.steps.resize(1);
  for (const auto& [node, partner] : pairs) {
    const NodePattern &ours = *patterns.of(node), &theirs = *patterns.of(partner);
    copies.steps[0].push_back(node);
    Dims& advance = copies.advances.emplace_back();
    for (size_t i = 0; i < ours.offsets.size(); ++i) advance.push_back(ours.offsets[i] - theirs.offsets[i]);
    std::vector<Use>& uses = copies.uses.emplace_back();
    for (size_t i = 0; i < ours.uses.size(); ++i) {
      const Value value = ours.uses[i];
      if (value == theirs.uses[i]) {
        uses.push_back({.from = From::outside, .value = value});
      } else if (in_last.contains(value.node())) {
        uses.push_back({.from = From::same_step, .place = {in_last.at(value.node()), result_number(value)}});
      } else {
        const Place place{in_step_before.at(value.node()), result_number(value)};
        const size_t number = std::ranges::find(copies.carried, place) - copies.carried.begin();
        if (number == copies.carried.size()) copies.carried.push_back(place);
        uses.push_back({.from = From::step_before, .carried = number});
      }
    }
  }
  return copies;
}

// Finds the rest of a step that comes before those in `steps`, which has the latest first. Gives what it is carried.
std::optional<Values> Copies::complete(const Patterns& patterns, std::vector<Node*>& step) const {
  Values entering(carried.size());
  for (size_t member = step.size(); member-- > 0;) {
    const NodePattern *found = patterns.of(step[member]), &later = *patterns.of(steps.back()[member]);
    if (!found || found->form != later.form) return std::nullopt;
    for (size_t i = 0; &step != steps.data() && i < later.offsets.size(); ++i)
      if (found->offsets[i] + advances[member][i] != later.offsets[i]) return std::nullopt;
    for (size_t i = 0; i < found->uses.size(); ++i) {
      const Use& use = uses[member][i];
      const Value value = found->uses[i];
      if (use.from == From::step_before && !entering[use.carried]) entering[use.carried] = value;
      const bool fits = use.from == From::outside     ? value == use.value
                        : use.from == From::same_step ? assign(step, use.place, value)
                                                      : value == entering[use.carried];
      if (!fits || value.dtype() != later.uses[i].dtype()) return std::nullopt;
    }
  }
  return entering;
}

void Copies::find_steps(const Patterns& patterns, std::span<const Value> lasts) {
  const Place last{uses.size() - 1, 0};
  std::unordered_set<const Node*> taken(steps[0].begin(), steps[0].end());
  const auto is_free = [&](const Node* node) { return node->op == Op::constant || taken.insert(node).second; };
  std::optional<Values> entering = complete(patterns, steps[0]);
  while (entering) {
    initial = *std::exchange(entering, {});
    std::vector<Node*> step(uses.size());
    bool is_chained =
        lasts.empty() || (steps.size() < lasts.size() && assign(step, last, lasts[lasts.size() - 1 - steps.size()]));
    for (size_t i = 0; i < carried.size(); ++i) is_chained &= assign(step, carried[i], initial[i]);
    if (is_chained) entering = complete(patterns, step);
    if (!entering || !std::ranges::all_of(step, is_free)) break;
    steps.push_back(std::move(step));
  }
  std::ranges::reverse(steps);
}

bool Copies::is_recurrence() const { return std::ranges::count(carried, uses.size() - 1, &Place::member) != 0; }

bool Copies::holds_another_recurrence() const {
  std::vector<std::vector<size_t>> users(uses.size());
  for (size_t member = 0; member < uses.size(); ++member) {
    for (const Use& use : uses[member])
      if (use.from != From::outside)
        users[(use.from == From::same_step ? use.place : carried[use.carried]).member].push_back(member);
  }
  std::vector<bool> affected(uses.size());
  for (std::vector<size_t> open{uses.size() - 1}; !open.empty();) {
    const size_t member = open.back();
    open.pop_back();
    if (!affected[member]) open.insert(open.end(), users[member].begin(), users[member].end());
    affected[member] = true;
  }
  return std::ranges::any_of(carried, [&](Place place) { return !affected[place.member]; });
}

}  // namespace pliant
