#include "compiler/operators/forest.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <tuple>
#include <unordered_map>

#include "vm/core/error.h"

namespace pliant {
namespace {

template <typename... Numbers>
void append_bytes(std::string& bytes, Numbers... numbers) {
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
}

// Each split before those below it.
std::vector<int64_t> splits_from_the_top(const Forest& forest) {
  const int64_t count = std::ssize(forest.splits);
  std::vector<int64_t> parents(count + forest.leaf_count), order;
  for (const Forest::Split& split : forest.splits)
    for (const int64_t child : {split.if_true, split.if_false}) ++parents[child];
  for (int64_t node = 0; node < count; ++node)
    if (parents[node] == 0) order.push_back(node);
  for (size_t next = 0; next < order.size(); ++next)
    for (const int64_t child : {forest.splits[order[next]].if_true, forest.splits[order[next]].if_false})
      if (--parents[child] == 0 && child < count) order.push_back(child);
  if (std::ssize(order) != count) throw Error(ErrorCode::model, "the trees have a cycle");
  return order;
}

void make_order_or_member(Forest::Split& split) {
  using enum Forest::Test;
  if (split.test == not_equal) {
    std::swap(split.if_true, split.if_false);
    split.nan_passes = false;
  }
  // Nothing is less than NaN, or equal to it.
  if (split.test != member && (split.test >= equal || std::isnan(split.value))) {
    split.test = member;
    split.members = {split.value};
  }
  std::erase_if(split.members, [](double value) { return std::isnan(value); });
  if (split.test == member) split.value = 0;
}

// Gives the new number of each leaf.
std::vector<int64_t> share_leaves(Forest& forest, Forest& shared) {
  std::ranges::stable_sort(forest.votes, {},
                           [](const Forest::Vote& vote) { return std::pair(vote.leaf, vote.target); });
  std::unordered_map<std::string, int64_t> known;
  std::vector<int64_t> numbers;
  std::string content;
  for (auto next = forest.votes.begin(); std::ssize(numbers) < forest.leaf_count;) {
    const auto first = next;
    for (content.clear(); next != forest.votes.end() && next->leaf == std::ssize(numbers); ++next)
      append_bytes(content, next->target, next->weight);
    const auto [entry, is_new] = known.try_emplace(content, std::ssize(known));
    for (auto vote = first; is_new && vote != next; ++vote)
      shared.votes.push_back({entry->second, vote->target, vote->weight});
    numbers.push_back(entry->second);
  }
  shared.leaf_count = std::ssize(known);
  return numbers;
}

}  // namespace

Forest with_shared_subtrees(Forest forest) {
  Forest shared{.target_count = forest.target_count};
  // Until the splits have been counted, leaf n has the number ~n.
  std::vector<int64_t> numbers(forest.splits.size());
  for (const int64_t leaf : share_leaves(forest, shared)) numbers.push_back(~leaf);

  const std::vector<int64_t> order = splits_from_the_top(forest);
  std::unordered_map<std::string, int64_t> known;
  std::string content;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    Forest::Split& split = forest.splits[*node];
    make_order_or_member(split);
    split.if_true = numbers[split.if_true];
    split.if_false = numbers[split.if_false];
    content.clear();
    append_bytes(content, split.feature, split.test, split.nan_passes, split.value, split.if_true, split.if_false);
    for (const double member : split.members) append_bytes(content, member);
    const auto [entry, is_new] = known.try_emplace(content, std::ssize(known));
    if (is_new) shared.splits.push_back(std::move(split));
    numbers[*node] = entry->second;
  }

  const auto settled = [&](int64_t number) { return number < 0 ? std::ssize(shared.splits) + ~number : number; };
  for (Forest::Split& split : shared.splits)
    std::tie(split.if_true, split.if_false) = std::pair(settled(split.if_true), settled(split.if_false));
  for (const int64_t root : forest.roots) shared.roots.push_back(settled(numbers[root]));
  return shared;
}

}  // namespace pliant
