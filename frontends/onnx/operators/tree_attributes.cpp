#include "frontends/onnx/operators/tree_attributes.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/lowering/evaluate.h"
#include "compiler/operators/basic.h"
#include "frontends/onnx/operators/attribute_lists.h"

namespace pliant::onnx_import {
namespace {

constexpr int64_t kMostFeatures = int64_t{1} << 32;
constexpr int64_t kTestCount = static_cast<int64_t>(Forest::Test::member) + 1;

std::vector<double> read_tensor_of_numbers(OnnxNode& node, std::string_view name) {
  const std::optional<Tensor> given = node.find<Tensor>(name);
  if (!given) return {};
  const Tensor numbers = known_tensor(node.b.module(), cast(node.b, node.b.constant(*given), DType::f64));
  return {numbers.elements<double>().begin(), numbers.elements<double>().end()};
}

std::vector<int64_t> read_integers(OnnxNode& node, const std::string& name, int64_t count) {
  std::vector<int64_t> integers = node.integers(name);
  expect_length(integers.size(), count, name);
  return integers;
}

// What both ways write alike, with an entry for each node.
struct NodeLists {
  NodeLists(OnnxNode& node, int64_t count)
      : features(read_integers(node, "nodes_featureids", count)),
        true_ids(read_integers(node, "nodes_truenodeids", count)),
        false_ids(read_integers(node, "nodes_falsenodeids", count)),
        nan_passes(node.integers("nodes_missing_value_tracks_true")) {
    if (nan_passes.empty()) nan_passes.resize(count);
    expect_length(nan_passes.size(), count, "nodes_missing_value_tracks_true");
  }

  Forest::Split split(int64_t i, int64_t test, double value, int64_t if_true, int64_t if_false) const {
    return {.feature = checked_below(features[i], kMostFeatures, "a feature"),
            .test = static_cast<Forest::Test>(checked_below(test, kTestCount, "a mode")),
            .nan_passes = nan_passes[i] != 0,
            .value = value,
            .if_true = if_true,
            .if_false = if_false};
  }

  std::vector<int64_t> features, true_ids, false_ids, nan_passes;
};

int64_t test_named(std::string_view mode) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kModes, mode);
  if (found == std::end(kModes)) throw Error(ErrorCode::model, "expected a mode such as BRANCH_LEQ, found {:?}", mode);
  return found - std::begin(kModes);
}

// The numbers of the nodes in a Forest, by their trees and ids.
class NodeNumbers {
 public:
  // Gives whether it is the first of its tree.
  bool add(int64_t tree, int64_t id, int64_t number) {
    const auto [ids, is_new] = trees_.try_emplace(tree);
    if (!ids->second.emplace(id, number).second)
      throw Error(ErrorCode::model, "tree {} has two nodes with the id {}", tree, id);
    return is_new;
  }

  int64_t find(int64_t tree, int64_t id) const {
    if (const auto ids = trees_.find(tree); ids != trees_.end())
      if (const auto found = ids->second.find(id); found != ids->second.end()) return found->second;
    throw Error(ErrorCode::model, "tree {} has no node with the id {}", tree, id);
  }

 private:
  std::unordered_map<int64_t, std::unordered_map<int64_t, int64_t>> trees_;
};

void expect_trees_and_targets(const Forest& forest) {
  if (forest.roots.empty() || forest.target_count < 1)
    throw Error(ErrorCode::model, "expected at least one tree and one target, found {} and {}", forest.roots.size(),
                forest.target_count);
}

}  // namespace

int64_t checked_below(int64_t number, int64_t limit, std::string_view what) {
  if (number < 0 || number >= limit)
    throw Error(ErrorCode::model, "expected {} from 0 to {}, found {}", what, limit - 1, number);
  return number;
}

std::vector<double> read_floats_or_tensor(OnnxNode& node, const std::string& name) {
  const std::vector<float> floats = read_floats(node, name);
  std::vector<double> numbers = read_tensor_of_numbers(node, name + "_as_tensor");
  if (!floats.empty() && !numbers.empty())
    throw Error(ErrorCode::model, "expected {0} or {0}_as_tensor, found both", name);
  numbers.insert(numbers.end(), floats.begin(), floats.end());
  return numbers;
}

Forest read_numbered_forest(OnnxNode& node) {
  const std::vector<double> values = read_tensor_of_numbers(node, "nodes_splits"),
                            tests = read_tensor_of_numbers(node, "nodes_modes"),
                            members = read_tensor_of_numbers(node, "membership_values"),
                            weights = read_tensor_of_numbers(node, "leaf_weights");
  const int64_t count = std::ssize(values), leaf_count = std::ssize(weights);
  expect_length(tests.size(), count, "nodes_modes");
  const NodeLists lists(node, count);
  const std::vector<int64_t> true_leaves = read_integers(node, "nodes_trueleafs", count),
                             false_leaves = read_integers(node, "nodes_falseleafs", count),
                             targets = read_integers(node, "leaf_targetids", leaf_count);
  node.find<Tensor>("nodes_hitrates");  // A hint for speed.

  Forest forest{.leaf_count = leaf_count, .target_count = node.get<int64_t>("n_targets")};
  for (const int64_t root : node.integers("tree_roots")) forest.roots.push_back(checked_below(root, count, "a root"));
  expect_trees_and_targets(forest);
  const auto child = [&](int64_t id, int64_t is_leaf) {
    return is_leaf ? count + checked_below(id, leaf_count, "a leaf") : checked_below(id, count, "a node");
  };
  for (int64_t i = 0, next = 0; i < count; ++i) {
    Forest::Split& split = forest.splits.emplace_back(lists.split(i, saturating_integer<int64_t>(tests[i]), values[i],
                                                                  child(lists.true_ids[i], true_leaves[i]),
                                                                  child(lists.false_ids[i], false_leaves[i])));
    if (split.test != Forest::Test::member) continue;
    for (; next < std::ssize(members) && !std::isnan(members[next]); ++next) split.members.push_back(members[next]);
    ++next;
  }
  for (int64_t leaf = 0; leaf < leaf_count; ++leaf)
    forest.votes.push_back({leaf, checked_below(targets[leaf], forest.target_count, "a target"), weights[leaf]});
  return forest;
}

NamedForest read_named_forest(OnnxNode& node, const std::string& prefix, int64_t target_count) {
  const auto modes = node.get<std::vector<std::string>>("nodes_modes");
  const int64_t count = std::ssize(modes), split_count = count - std::ranges::count(modes, "LEAF");
  const NodeLists lists(node, count);
  const std::vector<int64_t> trees = read_integers(node, "nodes_treeids", count),
                             ids = read_integers(node, "nodes_nodeids", count);
  const std::vector<double> values = read_floats_or_tensor(node, "nodes_values");
  expect_length(values.size(), count, "nodes_values");
  read_floats_or_tensor(node, "nodes_hitrates");  // A hint for speed.

  NamedForest named{.forest = {.target_count = target_count}};
  Forest& forest = named.forest;
  NodeNumbers numbers;
  for (int64_t i = 0; i < count; ++i) {
    const bool is_leaf = modes[i] == "LEAF";
    const int64_t number = is_leaf ? split_count + forest.leaf_count++ : i - forest.leaf_count;
    if (numbers.add(trees[i], ids[i], number)) forest.roots.push_back(number);
    if (is_leaf) named.tree_of_leaf.push_back(trees[i]);
  }
  expect_trees_and_targets(forest);
  for (int64_t i = 0; i < count; ++i)
    if (modes[i] != "LEAF")
      forest.splits.push_back(lists.split(i, test_named(modes[i]), values[i], numbers.find(trees[i], lists.true_ids[i]),
                                          numbers.find(trees[i], lists.false_ids[i])));

  const std::vector<double> weights = read_floats_or_tensor(node, prefix + "_weights");
  const auto each = [&](const char* name) { return read_integers(node, prefix + name, std::ssize(weights)); };
  const std::vector<int64_t> voting_trees = each("_treeids"), voters = each("_nodeids"), targets = each("_ids");
  for (size_t i = 0; i < weights.size(); ++i)
    if (const int64_t leaf = numbers.find(voting_trees[i], voters[i]) - split_count; leaf >= 0)
      forest.votes.push_back({leaf, checked_below(targets[i], target_count, "a target"), weights[i]});
  return named;
}

}  // namespace pliant::onnx_import
