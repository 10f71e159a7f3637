#include "compiler/operators/forest_layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "vm/core/error.h"

namespace pliant {
namespace forest_layout {
namespace {

using forest::Code;
using forest::kCategoriesInWord;
using forest::kHalvesInNode;
using forest::kHighestKey;

constexpr int64_t kMostEntries = int64_t{1} << 28;  // In any table, so that its addresses fit a u32.
// Chains may share their ends, and this keeps merging them linear.
constexpr int kLongestMergedChain = 256;

void limit_entries(int64_t count, std::string_view what) {
  if (count > kMostEntries)
    throw Error(ErrorCode::limit, "the trees need {} {}, which is past the limit of {}", count, what, kMostEntries);
}

bool tests_members(const Forest::Split& split) { return split.test == Forest::Test::member; }

// A node before it has a place. One may get several, since the two children of a split must lie side by side.
struct Step {
  forest::Node node;
  uint32_t low = 0, high = 0;
  uint32_t depth = 0;  // 0 for a leaf.
};

class Layout {
 public:
  Layout(const Forest& trees, bool compares_f32) : trees_(trees), compares_f32_(compares_f32) {}

  ForestTables make(bool takes_least) && {
    tables_.sizes = {
        .tree_count = std::ssize(trees_.roots), .targets = trees_.target_count, .takes_least = takes_least};
    list_values();
    step_of_.resize(trees_.splits.size());
    add_leaves();
    add_splits();
    place_trees();
    tables_.sizes.keys_in_row = static_cast<int64_t>(std::bit_ceil(tables_.columns.size()));
    return std::move(tables_);
  }

 private:
  // A feature's categories, or the thresholds that it is ranked among.
  using ListName = std::pair<int64_t, bool>;
  struct List {
    uint32_t first = 0;
    std::vector<double> values;

    uint32_t position(double value) const { return std::ranges::lower_bound(values, value) - values.begin(); }
  };

  void list_values() {
    for (const Forest::Split& split : trees_.splits) {
      std::vector<double>& values = lists_[{split.feature, tests_members(split)}].values;
      values.insert(values.end(), split.members.begin(), split.members.end());
      if (!tests_members(split) && !compares_f32_) values.push_back(split.value);
    }
    for (auto& [name, list] : lists_) {
      std::ranges::sort(list.values);
      list.values.erase(std::ranges::unique(list.values).begin(), list.values.end());
      list.first = tables_.values.size();
      tables_.values.insert(tables_.values.end(), list.values.begin(), list.values.end());
      limit_entries(std::ssize(tables_.values), "thresholds");
    }
  }

  // Every leaf gets as many votes as the one whose targets lie furthest apart.
  void add_leaves() {
    forest::Walk& sizes = tables_.sizes;
    std::vector<int64_t> firsts(trees_.leaf_count, sizes.targets);
    sizes.width = 1;
    for (const Forest::Vote& vote : trees_.votes) {
      firsts[vote.leaf] = std::min(firsts[vote.leaf], vote.target);
      sizes.width = std::max(sizes.width, vote.target - firsts[vote.leaf] + 1);
    }
    sizes.vote_count = std::max<int64_t>(trees_.leaf_count, 1) * sizes.width;
    limit_entries(sizes.vote_count, "votes");
    for (uint32_t offset = 0; int64_t& first : firsts) {
      first = std::min(first, sizes.targets - sizes.width);
      step_of_.push_back(steps_.size());
      steps_.push_back({{.key = static_cast<uint32_t>(first), .threshold = kHighestKey, .mask = offset}});
      offset += sizes.width;
    }
    tables_.votes.resize(sizes.vote_count, sizes.takes_least ? NAN : 0);
    for (const Forest::Vote& vote : trees_.votes) {
      double& total = tables_.votes[vote.leaf * sizes.width + vote.target - firsts[vote.leaf]];
      total = sizes.takes_least ? std::fmin(total, vote.weight) : total + vote.weight;
    }
  }

  // Exporters write a set of categories as a chain of tests that all pass to the same subtree. Calls `visit` for each
  // link, and gives the node that follows if all fail.
  template <typename Visit>
  int64_t follow_chain(const Forest::Split& head, Visit visit) const {
    const Forest::Split* link = &head;
    for (int length = 1;; ++length) {
      visit(*link);
      const int64_t next = link->if_false;
      if (!tests_members(head) || next >= std::ssize(trees_.splits) || length == kLongestMergedChain) return next;
      link = &trees_.splits[next];
      if (!tests_members(*link) || link->feature != head.feature || link->if_true != head.if_true ||
          link->members.size() > 1)
        return next;
    }
  }

  void add_splits() {
    std::vector<bool> is_reached(step_of_.size());
    for (const int64_t root : trees_.roots) is_reached[root] = true;
    for (int64_t node = std::ssize(trees_.splits) - 1; node >= 0; --node) {
      if (!is_reached[node]) continue;
      is_reached[trees_.splits[node].if_true] = true;
      is_reached[follow_chain(trees_.splits[node], [](const Forest::Split&) {})] = true;
    }
    for (size_t node = 0; const Forest::Split& split : trees_.splits) {
      if (is_reached[node]) step_of_[node] = tests_members(split) ? add_membership(split) : add_comparison(split);
      ++node;
    }
  }

  uint32_t add_comparison(const Forest::Split& split) {
    using enum Forest::Test;
    const bool passes_high = split.test == greater || split.test == greater_equal;
    const bool is_nan_high = split.nan_passes == passes_high;
    const Code code = compares_f32_ ? (is_nan_high ? Code::bits_nan_high : Code::bits_nan_low)
                                    : (is_nan_high ? Code::rank_nan_high : Code::rank_nan_low);
    const uint32_t key = compares_f32_ ? forest::ordered_bits(static_cast<float>(split.value))
                                       : forest::rank_key(lists_[{split.feature, false}].position(split.value), true);
    const bool is_equal_high = split.test == less || split.test == greater_equal;
    const uint32_t passed = step_of_[split.if_true], failed = step_of_[split.if_false];
    return add_step(split.feature, code, key - uint32_t{is_equal_high}, kHighestKey, passes_high ? failed : passed,
                    passes_high ? passed : failed);
  }

  uint32_t add_membership(const Forest::Split& split) {
    const List& list = lists_[{split.feature, true}];
    std::vector<uint32_t> members;
    const int64_t failed = follow_chain(split, [&](const Forest::Split& link) {
      if (link.nan_passes) members.push_back(forest::kMissingCategory);
      for (const double value : link.members) members.push_back(forest::kFirstCategory + list.position(value));
    });
    std::ranges::sort(members);
    tables_.sizes.has_masks = 1;
    const uint32_t words = (forest::kFirstCategory + list.values.size() - 1) / kCategoriesInWord + 1;
    return add_set(split.feature, members, 0, words, step_of_[failed], step_of_[split.if_true]);
  }

  // A binary search for the word of the bit set, among [begin, end), and then a test of one bit.
  uint32_t add_set(int64_t feature, std::span<const uint32_t> members, uint32_t begin, uint32_t end, uint32_t failed,
                   uint32_t passed) {
    if (members.empty()) return failed;
    if (end - begin == 1) {
      uint32_t bits = 0;
      for (const uint32_t member : members) bits |= 1U << (member % kCategoriesInWord);
      return add_step(feature, Code::category_bit, 0, bits, failed, passed);
    }
    const uint32_t middle = (begin + end) / 2, border = middle * kCategoriesInWord;
    const size_t below = std::ranges::lower_bound(members, border) - members.begin();
    const uint32_t low = add_set(feature, members.first(below), begin, middle, failed, passed);
    const uint32_t high = add_set(feature, members.subspan(below), middle, end, failed, passed);
    return add_step(feature, Code::category, border - 1, kHighestKey, low, high);
  }

  uint32_t add_step(int64_t feature, Code code, uint32_t threshold, uint32_t mask, uint32_t low, uint32_t high) {
    const auto [column, is_new] = columns_.try_emplace({feature, code}, tables_.columns.size());
    if (is_new) {
      const List& list = lists_[{feature, code >= Code::category}];
      tables_.columns.push_back(
          {static_cast<uint32_t>(feature), code, list.first, static_cast<uint32_t>(list.values.size())});
    }
    limit_entries(2 * std::ssize(steps_), "nodes");
    steps_.push_back({{.key = column->second * uint32_t{forest::kLanes}, .threshold = threshold, .mask = mask},
                      low,
                      high,
                      1 + std::max(steps_[low].depth, steps_[high].depth)});
    return steps_.size() - 1;
  }

  // Tree by tree and level by level, so that the nodes which most rows visit lie together.
  void place_trees() {
    std::vector<uint32_t> placed;
    std::vector<forest::Node>& nodes = tables_.nodes;
    for (const int64_t root : trees_.roots) {
      const uint32_t depth = steps_[step_of_[root]].depth;
      tables_.trees.push_back({static_cast<uint32_t>(placed.size() * kHalvesInNode), depth});
      tables_.sizes.deepest = std::max<int64_t>(tables_.sizes.deepest, depth);
      for (placed.push_back(step_of_[root]); nodes.size() < placed.size();) {
        Step& step = steps_[placed[nodes.size()]];
        if (step.depth == 0) {
          step.node.next = nodes.size() * kHalvesInNode + 1;
        } else if (step.node.next == 0) {
          step.node.next = placed.size() * kHalvesInNode + 1;
          placed.insert(placed.end(), {step.low, step.high});
        }
        nodes.push_back(step.node);
      }
    }
    limit_entries(std::ssize(nodes), "nodes");
    nodes.resize(std::max<size_t>(std::bit_ceil(nodes.size()), 2));
    tables_.sizes.node_count = std::ssize(nodes);
    while (tables_.trees.size() % forest::kLanes != 0) tables_.trees.push_back(tables_.trees.back());
  }

  const Forest& trees_;
  bool compares_f32_;
  ForestTables tables_;
  std::map<ListName, List> lists_;
  std::map<std::pair<int64_t, Code>, uint32_t> columns_;
  std::vector<Step> steps_;
  std::vector<uint32_t> step_of_;  // For each node of `trees_`.
};

}  // namespace
}  // namespace forest_layout

ForestTables lay_out_forest(const Forest& trees, bool compares_f32, bool takes_least) {
  forest_layout::limit_entries(trees.target_count, "targets");
  return forest_layout::Layout(trees, compares_f32).make(takes_least);
}

}  // namespace pliant
