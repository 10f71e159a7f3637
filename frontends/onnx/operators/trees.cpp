#include "compiler/operators/trees.h"

#include <algorithm>
#include <map>

#include "compiler/operators/basic.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/attribute_lists.h"
#include "frontends/onnx/operators/scores.h"
#include "frontends/onnx/operators/tree_attributes.h"

namespace pliant::onnx_import::trees_family {
namespace {

Outputs tree_ensemble(OnnxNode& node) {
  const auto aggregate =
      static_cast<Aggregate>(checked_below(node.integer("aggregate_function", 1), 4, "an aggregate"));
  const auto transform = static_cast<Transform>(checked_below(node.integer("post_transform", 0), 5, "a transform"));
  return transformed(node.b, forest_scores(node.b, read_numbered_forest(node), node.input(0), aggregate), transform);
}

// As f32. Columns past the last of `base` have none.
Value plus_base(Builder& b, Value scores, std::vector<double> base) {
  if (base.empty()) return cast(b, scores, DType::f32);
  const int64_t columns = scores.dim(1).constant_term();
  if (std::ssize(base) > columns) expect_length(base.size(), columns, "base_values");
  base.resize(columns);
  const Value addends = cast(b, constant_vector(b, DType::f64, std::move(base)), scores.dtype());
  return b.map(scores.shape(), [&](const Dims& i) { return cast(scores[i] + addends[{i[1]}], DType::f32); });
}

Outputs tree_regressor(OnnxNode& node) {
  using enum Aggregate;
  Builder& b = node.b;
  const auto aggregate = read_choice<Aggregate>(node, "aggregate_function",
                                                {{"SUM", sum}, {"AVERAGE", average}, {"MIN", min}, {"MAX", max}});
  Forest forest = read_named_forest(node, "target", node.get<int64_t>("n_targets")).forest;
  const Value scores = forest_scores(b, std::move(forest), read_rows(node), aggregate);
  return finished(b, plus_base(b, scores, read_floats_or_tensor(node, "base_values")), read_transform(node));
}

// Whether each class has a tree in which every leaf votes for it.
bool always_votes_for_all(const NamedForest& named) {
  std::vector<std::pair<int64_t, int64_t>> votes;
  votes.reserve(named.forest.votes.size());
  for (const Forest::Vote& vote : named.forest.votes) votes.emplace_back(vote.leaf, vote.target);
  std::ranges::sort(votes);
  votes.erase(std::ranges::unique(votes).begin(), votes.end());
  std::map<int64_t, int64_t> leaves;
  for (const int64_t tree : named.tree_of_leaf) ++leaves[tree];
  std::map<std::pair<int64_t, int64_t>, int64_t> voters;
  std::vector<bool> is_sure(named.forest.target_count);
  for (const auto& [leaf, target] : votes)
    if (const int64_t tree = named.tree_of_leaf[leaf]; ++voters[{tree, target}] == leaves[tree]) is_sure[target] = true;
  return std::ranges::find(is_sure, false) == is_sure.end();
}

// A class that has neither a vote nor a base value cannot win, even against negative scores.
Value without_unvoted(Builder& b, Value scores, Forest forest, Value x, int64_t base_count) {
  for (Forest::Vote& vote : forest.votes) vote.weight = 1;
  const Value counts = forest_scores(b, std::move(forest), x, Aggregate::sum);
  return b.map(scores.shape(), [&](const Dims& i) {
    return select((counts[i] > 0) | (Expr(i[1]) < base_count), scores[i], lowest(scores.dtype()));
  });
}

// Exporters give a model of two classes one score, which they file under the first class but mean for the second. It
// is a probability if no weight is negative, and otherwise a margin.
Outputs classify_by_one_score(OnnxNode& node, Forest forest, Value labels, std::vector<double> base) {
  Builder& b = node.b;
  const Transform transform = read_transform(node);
  const int64_t column = forest.votes.empty() ? 0 : forest.votes[0].target;
  const bool has_two = forest.target_count == 2, fills_in_other = has_two && column == 0 && base.size() < 2;
  const bool is_probability = has_two && std::ranges::all_of(forest.votes, [](const auto& v) { return v.weight >= 0; });
  if (fills_in_other) forest.target_count = 1;
  if (base.size() == 2) base[1 - column] = 0;
  if (base.size() == 1 && column == 1) base.clear();

  const Value scores = plus_base(b, forest_scores(b, std::move(forest), read_rows(node), Aggregate::sum), base);
  const Opposite opposite = is_probability ? Opposite::complement : Opposite::negative;
  return {labels_by_threshold(b, labels, scores, column, is_probability ? 0.5 : 0),
          fills_in_other ? finished_pair(b, scores, transform, opposite) : finished(b, scores, transform)};
}

Outputs tree_classifier(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = read_rows(node), labels = read_class_labels(node);
  const int64_t classes = labels.dim(0).constant_term();
  NamedForest named = read_named_forest(node, "class", classes);
  const std::vector<double> base = read_floats_or_tensor(node, "base_values");
  const std::vector<Forest::Vote>& votes = named.forest.votes;
  if (classes <= 2 && std::ranges::all_of(votes, [&](const auto& vote) { return vote.target == votes[0].target; }))
    return classify_by_one_score(node, std::move(named.forest), labels, base);

  const bool has_all = std::ssize(base) == classes || always_votes_for_all(named);
  const Value scores = plus_base(b, forest_scores(b, named.forest, x, Aggregate::sum), base);
  const Value ranked = has_all ? scores : without_unvoted(b, scores, std::move(named.forest), x, std::ssize(base));
  return {best_labels(b, labels, ranked), finished(b, scores, read_transform(node))};
}

const OperatorFamily kFamily{
    {"ai.onnx.ml/TreeEnsemble", tree_ensemble, kInFloat32},
    {"ai.onnx.ml/TreeEnsembleClassifier", tree_classifier},
    {"ai.onnx.ml/TreeEnsembleRegressor", tree_regressor},
};

}  // namespace
}  // namespace pliant::onnx_import::trees_family
