// Linear models, and support vector machines.
#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/matmul.h"
#include "frontends/onnx/operators/attribute_lists.h"
#include "frontends/onnx/operators/scores.h"

namespace pliant::onnx_import::linear_models_family {
namespace {

Value float_rows(OnnxNode& node) { return cast(node.b, read_rows(node), DType::f32); }

// The attribute `name` holds `count` vectors, one after another. Gives them as the columns of a matrix.
Value read_columns(OnnxNode& node, std::string_view name, int64_t count) {
  std::vector<float> numbers = read_floats(node, name);
  const int64_t size = std::ssize(numbers);
  if (count < 1 || size == 0 || size % count != 0)
    throw Error(ErrorCode::model, "expected {} to hold {} vectors, found {} numbers", name, count, size);
  return transpose(node.b, node.b.constant(Tensor::of(DType::f32, {count, size / count}, std::move(numbers))), {1, 0});
}

Value with_features(Builder& b, Value x, Value columns) {
  return with_shape(b, x, {x.dim(0), columns.dim(0)}, "the input");
}

Value linear_scores(OnnxNode& node, int64_t count, const std::vector<float>& intercepts) {
  Builder& b = node.b;
  const Value weights = read_columns(node, "coefficients", count);
  if (!intercepts.empty()) expect_length(intercepts.size(), count, "intercepts");
  return matmul(b, with_features(b, float_rows(node), weights), weights,
                intercepts.empty() ? Value() : constant_vector(b, DType::f32, intercepts));
}

Outputs linear_regressor(OnnxNode& node) {
  const Value scores = linear_scores(node, node.integer("targets", 1), read_floats(node, "intercepts"));
  return finished(node.b, scores, read_transform(node));
}

Outputs linear_classifier(OnnxNode& node) {
  Builder& b = node.b;
  node.flag("multi_class");  // Tells how the model was trained.
  const Value labels = read_class_labels(node);
  const Transform transform = read_transform(node);
  const std::vector<float> intercepts = read_floats(node, "intercepts");
  const int64_t count = intercepts.empty() ? labels.dim(0).constant_term() : std::ssize(intercepts);
  const Value scores = linear_scores(node, count, intercepts);
  if (count > 1) return {best_labels(b, labels, scores), finished(b, scores, transform)};
  return {labels_by_threshold(b, labels, scores, 0, 0), labels.dim(0) == 2
                                                            ? finished_pair(b, scores, transform, Opposite::complement)
                                                            : finished(b, scores, transform)};
}

struct SvmKernel {
  explicit SvmKernel(OnnxNode& node) : type(node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})) {
    const std::vector<float> parameters = read_floats(node, "kernel_params");
    if (parameters.empty()) return;
    expect_length(parameters.size(), 3, "kernel_params");
    gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  }

  // [rows, vectors], for `vectors` [features, vectors].
  Value apply(Builder& b, Value rows, Value vectors) const {
    const Value x = with_features(b, rows, vectors);
    // By differences, since a matmul would lose the distances of rows that lie far from the origin.
    if (type == "RBF")
      return b.map({x.dim(0), vectors.dim(1)}, [&](const Dims& i) {
        return exp(-gamma * b.sum({x.dim(1)}, [&](const Dims& k) {
          const Expr difference = x[{i[0], k[0]}] - vectors[{k[0], i[1]}];
          return difference * difference;
        }));
      });
    const Value products = matmul(b, x, vectors);
    if (type == "LINEAR") return products;
    return b.map(products.shape(), [&](const Dims& i) {
      const Expr scaled = gamma * products[i] + offset;
      return type == "POLY" ? pow(scaled, degree) : tanh(scaled);
    });
  }

  std::string type;
  double gamma = 0, offset = 0, degree = 0;
};

// The first `count` numbers of an attribute that must have at least so many.
std::vector<float> read_first(OnnxNode& node, std::string_view name, int64_t count) {
  std::vector<float> numbers = read_floats(node, name);
  if (std::ssize(numbers) < count) expect_length(numbers.size(), count, name);
  numbers.resize(count);
  return numbers;
}

Outputs svm_regressor(OnnxNode& node) {
  Builder& b = node.b;
  const SvmKernel kernel(node);
  read_transform(node);  // ONNX Runtime applies none.
  const int64_t count = node.integer("n_supports", 0);
  const std::vector<float> rho = read_first(node, "rho", 1);
  Value scores;
  if (count > 0) {
    const Value terms = kernel.apply(b, float_rows(node), read_columns(node, "support_vectors", count));
    const Value weights = constant_vector(b, DType::f32, read_first(node, "coefficients", count));
    scores = matmul(b, terms, unsqueeze(b, weights, 1), constant_vector(b, DType::f32, rho));
  } else {
    read_floats(node, "support_vectors");
    scores = linear_scores(node, 1, rho);
  }
  if (!node.flag("one_class")) return scores;
  return b.map(scores.shape(), [&](const Dims& i) { return select(scores[i] > 0, constant(DType::f32, 1), -1); });
}

// One machine tells each class from each later one. This is its number, for any order of two different classes.
Expr machine_of(const Dim& first, const Dim& second, int64_t classes) {
  const Dim low = min(min(first, second), classes - 2), high = max(max(first, second), low + 1);
  return floor_div(low * (2 * classes - 3 - low), 2) + high - 1;
}

// [rows, machines]. A vector has a coefficient for each class but its own.
Value decisions_of_pairs(OnnxNode& node, Value terms, const std::vector<int64_t>& counts) {
  Builder& b = node.b;
  const int64_t classes = std::ssize(counts), others = classes - 1, total = terms.dim(1).constant_term();
  const Value rho = constant_vector(b, DType::f32, read_first(node, "rho", classes * others / 2));
  const Value coefficients = transpose(
      b, b.constant(Tensor::of(DType::f32, {others, total}, read_first(node, "coefficients", others * total))), {1, 0});
  Values parts;
  std::vector<int64_t> own, opposed;
  for (int64_t first = 0, start = 0; first < classes; start += counts[first++]) {
    parts.push_back(matmul(b, narrow_axis(b, terms, 1, start, counts[first]),
                           narrow_axis(b, coefficients, 0, start, counts[first])));
    for (int64_t second = first + 1; second < classes; ++second) {
      own.push_back(first * others + second - 1);
      opposed.push_back(second * others + first);
    }
  }
  const Value sums = b.concat(parts, 1);
  const Value left = gather(b, sums, constant_vector(b, DType::i64, own), 1),
              right = gather(b, sums, constant_vector(b, DType::i64, opposed), 1);
  return b.map(left.shape(), [&](const Dims& i) { return left[i] + right[i] + rho[{i[1]}]; });
}

// Platt's scaling of each decision, and then the coupling of Wu, Lin and Weng (2004), as in LIBSVM.
Value probabilities_of_classes(OnnxNode& node, Value decisions, int64_t classes) {
  constexpr float kLeast = 1e-7F;
  Builder& b = node.b;
  const int64_t machines = decisions.dim(1).constant_term();
  const Value slopes = constant_vector(b, DType::f32, read_first(node, "prob_a", machines)),
              offsets = constant_vector(b, DType::f32, read_first(node, "prob_b", machines));
  const Value wins = b.map(decisions.shape(), [&](const Dims& i) {
    return clamp(sigmoid(-(decisions[i] * slopes[{i[1]}] + offsets[{i[1]}])), kLeast, 1 - kLeast);
  });
  const Dim rows = decisions.dim(0);
  return b.library("couple_pairs", {wins}, {rows, classes}, {Type::tensor(DType::f32, {rows, classes})})[0];
}

Outputs classify_by_pairs(OnnxNode& node, Value labels, Value terms, const std::vector<int64_t>& counts) {
  Builder& b = node.b;
  const int64_t classes = std::ssize(counts);
  const Transform transform = read_transform(node);
  const Value decisions = decisions_of_pairs(node, terms, counts);
  const Value votes = b.map({terms.dim(0), classes}, [&](const Dims& i) {
    return b.sum({classes}, [&](const Dims& k) {
      const Expr first_wins = decisions.at({i[0], machine_of(i[1], k[0], classes)}) > 0;
      return cast(select(first_wins, Expr(i[1]) < Expr(k[0]), Expr(k[0]) < Expr(i[1])), DType::i32);
    });
  });
  const Value best = best_labels(b, labels, votes);
  if (!read_floats(node, "prob_a").empty() || !read_floats(node, "prob_b").empty())
    return {best, finished(b, probabilities_of_classes(node, decisions, classes), transform)};
  if (classes > 2) return {best, finished(b, decisions, transform)};
  const Opposite opposite = transform == Transform::none ? Opposite::negative : Opposite::complement;
  return {best, finished_pair(b, decisions, transform, opposite)};
}

// Of two classes, the second also wins whenever the greater score is high enough.
Outputs classify_without_vectors(OnnxNode& node, Value labels) {
  Builder& b = node.b;
  const int64_t classes = labels.dim(0).constant_term();
  read_floats(node, "support_vectors");
  read_floats(node, "prob_b");
  const bool has_probabilities = !read_floats(node, "prob_a").empty();
  const Value scores = linear_scores(node, classes, std::vector(classes, read_first(node, "rho", 1)[0]));
  Value ranked = scores;
  if (classes == 2 && !has_probabilities) {
    const bool is_positive = std::ranges::all_of(read_floats(node, "coefficients"), [](float x) { return x >= 0; });
    ranked = b.map(scores.shape(), [&](const Dims& i) {
      const Expr greater = max(scores[{i[0], 0}], scores[{i[0], 1}]);
      return select(is_positive ? greater >= 0.5 : greater > 0, cast(i[1], DType::f32), scores[i]);
    });
  }
  return {best_labels(b, labels, ranked), finished(b, scores, read_transform(node))};
}

Outputs svm_classifier(OnnxNode& node) {
  const SvmKernel kernel(node);
  const Value labels = read_class_labels(node);
  const std::vector<int64_t> counts = node.integers("vectors_per_class");
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0 || count > INT32_MAX) throw Error(ErrorCode::model, "expected a number of vectors, found {}", count);
    total += count;
  }
  if (total == 0) return classify_without_vectors(node, labels);
  expect_length(counts.size(), labels.dim(0).constant_term(), "vectors_per_class");
  if (counts.size() < 2) throw Error(ErrorCode::model, "expected at least two classes, found one");
  const Value terms = kernel.apply(node.b, float_rows(node), read_columns(node, "support_vectors", total));
  return classify_by_pairs(node, labels, terms, counts);
}

const OperatorFamily kFamily{
    {"ai.onnx.ml/LinearClassifier", linear_classifier},
    {"ai.onnx.ml/LinearRegressor", linear_regressor},
    {"ai.onnx.ml/SVMClassifier", svm_classifier},
    {"ai.onnx.ml/SVMRegressor", svm_regressor},
};

}  // namespace
}  // namespace pliant::onnx_import::linear_models_family
