// Operators that prepare features for classical models.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/reduce.h"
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

// For each element of `x`, the position of the last of `keys` that equals it, or else the number of keys.
Value find_last(Builder& b, Value keys, Value x) {
  const Value found = find_rows(b, unsqueeze(b, reverse(b, keys, 0), 1), unsqueeze(b, x, -1));
  return b.map(found.shape(),
               [&](const Dims& i) { return select(found[i] < keys.dim(0), keys.dim(0) - 1 - found[i], found[i]); });
}

Value look_up(OnnxNode& node, Value keys, Value values) {
  Builder& b = node.b;
  require_shape(b, values, keys.shape(), "the values");
  const Value choices = b.concat({values, b.reshape(read_default(node, values.dtype()), {1})}, 0);
  const Value found = find_last(b, keys, node.input(0));
  return b.map(found.shape(), [&](const Dims& i) { return choices.at({found[i]}); });
}

Outputs label_encoder(OnnxNode& node) {
  const auto [keys, values] = read_labels(node);
  return look_up(node, keys, values);
}

Outputs category_mapper(OnnxNode& node) {
  const Value texts = constant_vector(node.b, DType::string, node.get<std::vector<std::string>>("cats_strings")),
              numbers = constant_vector(node.b, DType::i64, node.get<std::vector<int64_t>>("cats_int64s"));
  return node.input(0).dtype() == DType::string ? look_up(node, texts, numbers) : look_up(node, numbers, texts);
}

Outputs one_hot_encoder(OnnxNode& node) {
  Builder& b = node.b;
  const Value given = node.input(0), categories = b.constant(read_list(node, "cats"));
  const Value x = given.dtype() == DType::string ? given : b.map(given.shape(), [&](const Dims& i) {
    const Expr whole = cast(given[i], DType::i64);
    return is_float(given.dtype()) ? select(is_nan(given[i]), lowest(DType::i64), whole) : whole;
  });
  const Value found = find_last(b, categories, x);
  const Dim count = categories.dim(0);
  if (!node.flag("zeros", true)) {
    const Value unknown = b.map({}, [&](const Dims&) {
      return b.sum(x.shape(), [&](const Dims& i) { return cast(equal(found[i], count), DType::i64); });
    });
    b.require(equal(b.element(unknown), 0), "expected only known categories, found {} others", {b.element(unknown)});
  }
  return b.map(joined(x.shape(), {count}),
               [&](const Dims& i) { return cast(equal(found[part_of(i, 0, x.rank())], i.back()), DType::f32); });
}

// `numbers` has one element, or one for each feature of `x`. Gives them in the shape of `x`.
Value for_each_feature(Builder& b, Value numbers, Value x, std::string_view name) {
  if (numbers.dim(0) != 1)
    b.require_equal(numbers.dim(0), x.dim(-1),
                    fmt::format("{} has {{}} numbers, but the input has {{}} features", name));
  return b.map(x.shape(), [&](const Dims& i) { return numbers[{numbers.dim(0) == 1 ? 0 : i.back()}]; });
}

Outputs scaler(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = cast(b, node.input(0), node.input(0).dtype() == DType::f64 ? DType::f64 : DType::f32);
  const auto read = [&](std::string_view name, float otherwise) {
    const std::vector<float> numbers = node.find<std::vector<float>>(name).value_or(std::vector{otherwise});
    return for_each_feature(b, cast(b, constant_vector(b, DType::f32, numbers), x.dtype()), x, name);
  };
  const Value offsets = read("offset", 0), scales = read("scale", 1);
  return b.map(x.shape(), [&](const Dims& i) { return cast((x[i] - offsets[i]) * scales[i], DType::f32); });
}

Outputs imputer(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), listed = b.constant(read_list(node, "imputed_value"));
  if (is_float(listed.dtype()) != is_float(x.dtype()))
    throw Error(ErrorCode::model, "expected imputed values for {}, found {}", x.dtype(), listed.type());
  const Value imputed = for_each_feature(b, cast(b, listed, x.dtype()), x, "imputed_value");
  const float real = node.real("replaced_value_float", 0);
  const int64_t integer = node.integer("replaced_value_int64", 0);
  return b.map(x.shape(), [&](const Dims& i) {
    if (!is_float(x.dtype()))
      return select(equal(cast(x[i], DType::i64), constant_bits(DType::i64, integer)), imputed[i], x[i]);
    return select(std::isnan(real) ? is_nan(x[i]) : equal(x[i], real), imputed[i], x[i]);
  });
}

Outputs normalizer(OnnxNode& node) {
  Builder& b = node.b;
  const std::string norm = node.choice("norm", {"MAX", "L1", "L2"});
  const Value x = cast(b, read_rows(node), DType::f32);
  const auto known = [](const Expr& number) { return select(is_nan(number), lowest(DType::f32), number); };
  const Value sizes = norm == "MAX"  ? reduce(b, Operation::reduce_max, x, one_axis(2, 1), known)
                      : norm == "L1" ? l1_norm(b, x, one_axis(2, 1))
                                     : l2_norm(b, x, one_axis(2, 1));
  const Value result =
      over_first(b, {x, sizes}, [](const Exprs& e) { return select(equal(e[1], 0), e[0], e[0] / e[1]); });
  return b.reshape(result, node.input(0).shape());
}

// Each input is cut, or filled up with zeros, to its number of columns.
Outputs feature_vectorizer(OnnxNode& node) {
  Builder& b = node.b;
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  expect_length(widths.size(), std::ssize(node.inputs), "inputdimensions");
  Values parts;
  for (const int64_t width : widths) {
    if (width < 0) throw Error(ErrorCode::model, "expected inputdimensions that are not negative, found {}", width);
    const Value given = node.input(parts.size());
    const Value x = b.reshape(cast(b, given, DType::f32),
                              given.rank() < 2 ? Dims{1, product(given.shape())}
                                               : Dims{given.dim(0), product(part_of(given.shape(), 1, given.rank()))});
    parts.push_back(
        b.map({x.dim(0), width}, [&](const Dims& i) { return load_if(Expr(i[1]) < x.dim(1), x, as_exprs(i)); }));
  }
  return b.concat(parts, 1);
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
    {"ai.onnx.ml/CategoryMapper", category_mapper},
    {"ai.onnx.ml/FeatureVectorizer", feature_vectorizer},
    {"ai.onnx.ml/Imputer", imputer},
    {"ai.onnx.ml/LabelEncoder", label_encoder},
    {"ai.onnx.ml/Normalizer", normalizer},
    {"ai.onnx.ml/OneHotEncoder", one_hot_encoder},
    {"ai.onnx.ml/Scaler", scaler},
};

}  // namespace
}  // namespace pliant::onnx_import::features_family
