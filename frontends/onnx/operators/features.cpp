// Operators that prepare features for classical models.
#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/search.h"
#include "frontends/onnx/operators/attribute_lists.h"

namespace pliant::onnx_import::features_family {
namespace {

Value read_default(OnnxNode& node, DType dtype) {
  Builder& b = node.b;
  const auto text =
      Tensor::of<std::string>(DType::string, {}, {node.find<std::string>("default_string").value_or("_Unused")});
  const Expr integer = Dim(node.integer("default_int64", -1)), real = node.real("default_float", -0.0F);
  if (const std::optional<Tensor> given = node.find<Tensor>("default_tensor")) return b.constant(*given);
  return dtype == DType::string ? b.constant(text) : b.scalar(cast(is_float(dtype) ? real : integer, dtype));
}

// The keys and the values. The first version has one list, and maps its strings to their positions or back.
std::pair<Value, Value> read_labels(OnnxNode& node) {
  if (node.opset >= 2) return {node.b.constant(read_list(node, "keys")), node.b.constant(read_list(node, "values"))};
  const Value labels = node.b.constant(read_list(node, "classes"));
  std::vector<int64_t> numbers(labels.dim(0).constant_term());
  std::iota(numbers.begin(), numbers.end(), 0);
  const Value positions = node.b.constant(Tensor::of(DType::i64, {std::ssize(numbers)}, numbers));
  return node.input(0).dtype() == DType::string ? std::pair(labels, positions) : std::pair(positions, labels);
}

Outputs label_encoder(OnnxNode& node) {
  Builder& b = node.b;
  const auto [keys, values] = read_labels(node);
  require_shape(b, values, keys.shape(), "the values");
  const Value choices = b.concat({values, b.reshape(read_default(node, values.dtype()), {1})}, 0);
  // Of equal keys the last counts, so the search runs over them reversed.
  const Value found = find_rows(b, unsqueeze(b, reverse(b, keys, 0), 1), unsqueeze(b, node.input(0), -1));
  return b.map(found.shape(), [&](const Dims& i) {
    return choices.at({select(found[i] < keys.dim(0), keys.dim(0) - 1 - found[i], found[i])});
  });
}

Outputs array_feature_extractor(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), indices = node.input(1);
  return gather(b, x.rank() == 1 ? unsqueeze(b, x, 0) : x, b.reshape(indices, {product(indices.shape())}), -1);
}

Outputs binarizer(OnnxNode& node) {
  const Value x = node.input(0);
  const double threshold = node.real("threshold", 0);
  return node.b.map(x.shape(), [&](const Dims& i) { return cast(cast(x[i], DType::f64) > threshold, x.dtype()); });
}

// Adds to `counts` [rows, columns + 1] the `grams` [count, length] found in `x` with `skip` items between their own.
// `columns` has one for each gram, and a last one for what is not found.
Value count_grams(Builder& b, Value counts, Value x, Value grams, Value columns, const Dim& skip) {
  const Dim length = grams.dim(1), starts = max(x.dim(1) - (length - 1) * (skip + 1), 0);
  const Value windows =
      b.map({x.dim(0), starts, length}, [&](const Dims& i) { return x[{i[0], i[1] + i[2] * (skip + 1)}]; });
  const Value found = gather(b, columns, find_rows(b, grams, windows), 0);
  return scatter_elements(b, counts, found, fill(b, found.shape(), 1.0), 1, Combine::add);
}

Outputs tf_idf_vectorizer(OnnxNode& node) {
  Builder& b = node.b;
  const Value input = node.input(0), pool = node.b.constant(read_list(node, "pool"));
  const Value x = cast(b, input.rank() == 1 ? unsqueeze(b, input, 0) : input, pool.dtype());
  expect_rank(x, 2, "the input");
  const auto shortest = node.get<int64_t>("min_gram_length"), longest = node.get<int64_t>("max_gram_length"),
             most_skipped = node.get<int64_t>("max_skip_count");
  const auto columns = node.get<std::vector<int64_t>>("ngram_indexes");
  auto starts = node.get<std::vector<int64_t>>("ngram_counts");
  starts.push_back(pool.dim(0).constant_term());
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= kMaxElements || starts[0] < 0 ||
      !std::ranges::is_sorted(starts) || most_skipped < 0)
    throw Error(ErrorCode::model, "ngram_indexes, ngram_counts or max_skip_count is out of range");
  const int64_t width = std::ranges::max(columns) + 1;

  Value counts = fill(b, {x.dim(0), width + 1}, 0.0);
  for (int64_t length = 1, first = 0; length < std::ssize(starts); ++length) {
    const int64_t count = (starts[length] - starts[length - 1]) / length, own = std::exchange(first, first + count);
    if (first > std::ssize(columns)) throw Error(ErrorCode::model, "expected one of ngram_indexes for each n-gram");
    if (length < shortest || length > longest || count == 0) continue;
    std::vector<int64_t> targets(columns.begin() + own, columns.begin() + first);
    targets.push_back(width);
    const Value grams =
        b.map({count, length}, [&](const Dims& i) { return pool[{starts[length - 1] + i[0] * length + i[1]}]; });
    const Value target_columns = b.constant(Tensor::of(DType::i64, {count + 1}, targets));
    const Dim skips = length == 1 ? 1 : min(most_skipped, x.dim(1)) + 1;
    counts = b.loop(skips, {counts}, [&](const Dim& skip, const Values& carried) {
      return Builder::Iteration{.carried = {count_grams(b, carried[0], x, grams, target_columns, skip)}};
    })[0];
  }

  const std::string mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  const std::vector<float> listed = read_floats(node, "weights");
  const int64_t count = std::ssize(columns);
  if (!listed.empty() && std::ssize(listed) != count)
    throw Error(ErrorCode::model, "expected {} weights, found {}", count, listed.size());
  // They are in the order of the pool.
  const Value weights =
      listed.empty() ? Value()
                     : scatter_elements(b, fill(b, {width}, 0.0), b.constant(Tensor::of(DType::i64, {count}, columns)),
                                        b.constant(Tensor::of(DType::f32, {count}, listed)), 0, Combine::replace);
  const Value result = b.map({x.dim(0), width}, [&](const Dims& i) {
    const Expr frequency = mode == "IDF" ? min(counts[i], 1) : counts[i];
    return mode == "TF" || !weights ? frequency : frequency * weights[{i[1]}];
  });
  return input.rank() == 1 ? pick(b, result, 0, 0) : result;
}

const OperatorFamily kFamily{
    {"TfIdfVectorizer", tf_idf_vectorizer},
    {"ai.onnx.ml/ArrayFeatureExtractor", array_feature_extractor},
    {"ai.onnx.ml/Binarizer", binarizer},
    {"ai.onnx.ml/LabelEncoder", label_encoder},
};

}  // namespace
}  // namespace pliant::onnx_import::features_family
