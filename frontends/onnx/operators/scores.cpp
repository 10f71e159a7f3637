#include "frontends/onnx/operators/scores.h"

#include <numbers>

#include "compiler/operators/basic.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/attribute_lists.h"

namespace pliant::onnx_import {
namespace {

// By Winitzki's approximation of the inverse error function, which is what ONNX Runtime and onnx's reference compute.
Expr approximate_probit(const Expr& p) {
  constexpr double kShape = 0.147;
  const Expr x = 2 * p - 1, logarithm = log((1 - x) * (1 + x));
  const Expr middle = 2 / (std::numbers::pi * kShape) + 0.5 * logarithm;
  const Expr size = std::numbers::sqrt2 * sqrt(sqrt(middle * middle - logarithm / kShape) - middle);
  return select(x < 0, -size, size);
}

Value softmax_of_nonzero(Builder& b, Value scores) {
  const auto is_zero = [&](const Dims& i) { return abs(scores[i]) <= 1e-7; };
  const Value masked =
      b.map(scores.shape(), [&](const Dims& i) { return select(is_zero(i), lowest(scores.dtype()), scores[i]); });
  const Value shares = softmax(b, masked, one_axis(2, 1));
  return b.map(scores.shape(), [&](const Dims& i) { return select(is_zero(i), 0, shares[i]); });
}

}  // namespace

Transform read_transform(OnnxNode& node) {
  return static_cast<Transform>(
      place_of_choice(node, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value transformed(Builder& b, Value scores, Transform transform) {
  if (transform == Transform::none) return scores;
  if (transform == Transform::softmax) return softmax(b, scores, one_axis(2, 1));
  if (transform == Transform::softmax_zero) return softmax_of_nonzero(b, scores);
  return b.map(scores.shape(), [&](const Dims& i) {
    return transform == Transform::logistic ? sigmoid(scores[i]) : approximate_probit(scores[i]);
  });
}

Value finished(Builder& b, Value scores, Transform transform) {
  return scores.dim(1) == 1 && transform != Transform::probit ? scores : transformed(b, scores, transform);
}

Value finished_pair(Builder& b, Value scores, Transform transform, Opposite opposite) {
  const bool is_probit = transform == Transform::probit, is_logistic = transform == Transform::logistic;
  const Value both = b.map({scores.dim(0), 2}, [&](const Dims& i) {
    const Expr score = scores[{i[0], 0}];
    const bool complements = is_probit || (opposite == Opposite::complement && !is_logistic);
    return select(equal(Expr(i[1]), 1), score, complements ? 1 - score : -score);
  });
  return is_probit || is_logistic ? transformed(b, both, transform) : both;
}

Value read_class_labels(OnnxNode& node) {
  const Tensor labels = read_list(node, "classlabels");
  if (labels.size() == 0) throw Error(ErrorCode::model, "expected at least one class label");
  return node.b.constant(labels);
}

Value best_labels(Builder& b, Value labels, Value scores) {
  require_shape(b, labels, {scores.dim(1)}, "the class labels");
  const Value best = position_of(b, Operation::reduce_max, scores, 1, Tie::first);
  return b.map({scores.dim(0)}, [&](const Dims& i) { return labels.at({best[{i[0], 0}]}); });
}

Value labels_by_threshold(Builder& b, Value labels, Value scores, int64_t column, double threshold) {
  if (labels.dim(0) != 2)
    labels = labels.dtype() == DType::string ? constant_vector<std::string>(b, DType::string, {"0", "1"})
                                             : constant_vector<int64_t>(b, DType::i64, {0, 1});
  return b.map({scores.dim(0)},
               [&](const Dims& i) { return labels.at({cast(scores[{i[0], column}] > threshold, DType::i64)}); });
}

}  // namespace pliant::onnx_import
