#include "compiler/operators/trees.h"

#include <cmath>

#include "compiler/lowering/evaluate.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::trees_family {
namespace {

std::vector<double> read_numbers(OnnxNode& node, std::string_view name) {
  const std::optional<Tensor> given = node.find<Tensor>(name);
  if (!given) return {};
  const Tensor numbers = known_tensor(node.b.module(), cast(node.b, node.b.constant(*given), DType::f64));
  return {numbers.elements<double>().begin(), numbers.elements<double>().end()};
}

template <typename T>
std::vector<T> with_count(std::vector<T> items, size_t count, std::string_view name) {
  if (items.size() != count) throw Error(ErrorCode::model, "expected {} {}, found {}", count, name, items.size());
  return items;
}

int64_t below(int64_t number, int64_t limit, std::string_view name) {
  if (number < 0 || number >= limit)
    throw Error(ErrorCode::model, "expected {} from 0 to {}, found {}", name, limit - 1, number);
  return number;
}

Forest read_forest(OnnxNode& node, int64_t leaf_count) {
  const std::vector<double> thresholds = read_numbers(node, "nodes_splits");
  const int64_t count = std::ssize(thresholds);
  const auto each = [&](std::string_view name) { return with_count(node.integers(name), count, name); };
  const auto features = each("nodes_featureids"), true_ids = each("nodes_truenodeids"),
             false_ids = each("nodes_falsenodeids"), true_leaves = each("nodes_trueleafs"),
             false_leaves = each("nodes_falseleafs");
  const auto nan_passes = with_count(node.integers("nodes_missing_value_tracks_true", std::vector<int64_t>(count)),
                                     count, "nodes_missing_value_tracks_true");
  const auto tests = with_count(read_numbers(node, "nodes_modes"), count, "nodes_modes");
  const std::vector<double> members = read_numbers(node, "membership_values");
  node.find<Tensor>("nodes_hitrates");  // A hint for speed.

  Forest forest{.leaf_count = leaf_count};
  for (const int64_t root : node.integers("tree_roots")) forest.roots.push_back(below(root, count, "a root"));
  const auto child = [&](int64_t id, int64_t is_leaf) {
    return is_leaf ? count + below(id, leaf_count, "a leaf") : below(id, count, "a node");
  };
  for (int64_t i = 0, next_member = 0; i < count; ++i) {
    const auto test = static_cast<Forest::Test>(below(saturating_integer<int64_t>(tests[i]), 7, "a mode"));
    Forest::Split& split = forest.splits.emplace_back(
        below(features[i], kMaxElements, "a feature"), test, std::vector{thresholds[i]}, nan_passes[i] != 0,
        child(true_ids[i], true_leaves[i]), child(false_ids[i], false_leaves[i]));
    if (test != Forest::Test::member) continue;
    for (split.values.clear(); next_member < std::ssize(members) && !std::isnan(members[next_member]); ++next_member)
      split.values.push_back(members[next_member]);
    ++next_member;
  }
  return forest;
}

Value post_transform(Builder& b, Value scores, int64_t kind) {
  enum : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxOfNonzero };
  if (kind == kNone) return scores;
  if (kind == kSoftmax) return softmax(b, scores, one_axis(2, 1));
  if (kind == kLogistic) return b.map(scores.shape(), [&](const Dims& i) { return sigmoid(scores[i]); });
  if (kind != kSoftmaxOfNonzero) throw Error(ErrorCode::unsupported, "post_transform {} is not supported", kind);
  const Value masked = b.map(
      scores.shape(), [&](const Dims& i) { return select(equal(scores[i], 0), lowest(scores.dtype()), scores[i]); });
  const Value shares = softmax(b, masked, one_axis(2, 1));
  return b.map(scores.shape(), [&](const Dims& i) { return select(equal(scores[i], 0), 0, shares[i]); });
}

Outputs tree_ensemble(OnnxNode& node) {
  enum : uint8_t { kAverage, kSum, kMin, kMax };
  Builder& b = node.b;
  const Value x = node.input(0), weights = cast(b, b.constant(node.get<Tensor>("leaf_weights")), x.dtype());
  const std::vector<int64_t> targets = node.integers("leaf_targetids");
  require_shape(b, weights, {std::ssize(targets)}, "leaf_weights");
  const Value leaves = find_leaves(b, read_forest(node, std::ssize(targets)), x);
  const Value columns = gather(b, b.constant(Tensor::of(DType::i64, {std::ssize(targets)}, targets)), leaves, 0);
  const Value votes = gather(b, weights, leaves, 0);

  const int64_t aggregate = below(node.integer("aggregate_function", kSum), kMax + 1, "aggregate_function");
  const Dims shape{x.dim(0), node.get<int64_t>("n_targets")};
  Value scores = fill(b, shape, constant(x.dtype(), 0));
  // An extreme starts from one of its votes, and a target without any stays 0.
  if (aggregate >= kMin) scores = scatter_elements(b, scores, columns, votes, 1, Combine::replace);
  constexpr Combine kCombines[] = {Combine::add, Combine::add, Combine::min, Combine::max};
  scores = scatter_elements(b, scores, columns, votes, 1, kCombines[aggregate]);
  if (aggregate == kAverage)
    scores = b.map(shape, [&](const Dims& i) { return scores[i] / cast(leaves.dim(1), x.dtype()); });
  return post_transform(b, scores, node.integer("post_transform", 0));
}

const OperatorFamily kFamily{{"ai.onnx.ml/TreeEnsemble", tree_ensemble, kInFloat32}};

}  // namespace
}  // namespace pliant::onnx_import::trees_family
