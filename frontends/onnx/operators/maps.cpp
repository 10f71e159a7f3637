// The operators that make and read maps.
#include <algorithm>
#include <map>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/search.h"
#include "compiler/operators/strings.h"
#include "frontends/onnx/operators/attribute_lists.h"

namespace pliant::onnx_import::maps_family {
namespace {

// The position of the last of each distinct key, in ascending order of the keys.
template <typename T>
std::vector<int64_t> ordered_positions(const Tensor& keys) {
  std::map<T, int64_t> lasts;
  for (int64_t i = 0; i < keys.size(); ++i) lasts[keys.elements<T>()[i]] = i;
  std::vector<int64_t> positions;
  positions.reserve(lasts.size());
  for (const auto& [key, position] : lasts) positions.push_back(position);
  return positions;
}

Outputs zip_map(OnnxNode& node) {
  Builder& b = node.b;
  const Tensor labels = read_list(node, "classlabels");
  const Value x = read_rows(node), scores = with_shape(b, x, {x.dim(0), labels.size()}, "the input");
  if (labels.dtype() != DType::string && labels.dtype() != DType::i64)
    throw Error(ErrorCode::model, "expected labels of i64 or strings, found {}", labels.dtype());
  const std::vector<int64_t> order =
      labels.dtype() == DType::string ? ordered_positions<std::string>(labels) : ordered_positions<int64_t>(labels);
  const Value keys = b.constant(labels);
  if (std::ssize(order) == labels.size() && std::ranges::is_sorted(order)) return b.map_of(keys, scores);
  const Value positions = constant_vector(b, DType::i64, order);
  return b.map_of(gather(b, keys, positions, 0), gather(b, scores, positions, 1));
}

// `values` at their `places` in a vector of `size`. What has the place `size` is dropped.
Value spread(Builder& b, Value values, Value places, const Dim& size, Value absent) {
  const Value padded = scatter_elements(b, broadcast_to(b, absent, {size + 1}), places, values, 0, Combine::replace);
  return narrow_axis(b, padded, 0, 0, size);
}

Value zero_or_text(Builder& b, DType dtype, const std::string& text) {
  return dtype == DType::string ? b.constant(Tensor::of<std::string>(dtype, {}, {text})) : b.scalar(constant(dtype, 0));
}

Outputs dict_vectorizer(OnnxNode& node) {
  Builder& b = node.b;
  const auto [keys, values] = b.entries_of(node.input(0));
  const auto texts = node.find<std::vector<std::string>>("string_vocabulary");
  const auto numbers = node.find<std::vector<int64_t>>("int64_vocabulary");
  const bool has_texts = keys.dtype() == DType::string;
  if (has_texts ? !texts : !numbers)
    throw Error(ErrorCode::model, "the attribute {}_vocabulary is required", has_texts ? "string" : "int64");
  const Value words = has_texts ? constant_vector(b, DType::string, *texts) : constant_vector(b, DType::i64, *numbers);
  const auto first_places = [&](Value wanted) { return find_rows(b, unsqueeze(b, words, 1), unsqueeze(b, wanted, 1)); };
  const Value found = spread(b, values, first_places(keys), words.dim(0), zero_or_text(b, values.dtype(), ""));
  return unsqueeze(b, gather(b, found, first_places(words), 0), 0);  // A word may be listed twice.
}

Outputs cast_map(OnnxNode& node) {
  Builder& b = node.b;
  const std::string to = node.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  const DType dtype = to == "TO_FLOAT" ? DType::f32 : to == "TO_STRING" ? DType::string : DType::i64;
  const bool is_dense = node.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE";
  const int64_t size = node.integer("max_map", 1);
  const auto [keys, given] = b.entries_of(node.input(0));
  if (keys.dtype() != DType::i64) throw Error(ErrorCode::model, "expected keys of i64, found {}", keys.dtype());
  const Value values = given.dtype() == DType::f32 && dtype == DType::string      ? format_with_six_places(b, given)
                       : given.dtype() == DType::string || dtype == DType::string ? cast_strings(b, given, dtype)
                                                                                  : cast(b, given, dtype);
  if (is_dense) return unsqueeze(b, gather(b, values, top_k(b, keys, keys.dim(0), 0, false).indices, 0), 0);
  if (size < 1 || size >= kMaxElements) throw Error(ErrorCode::model, "expected a positive max_map, found {}", size);
  const Value lowest_key = b.map({}, [&](const Dims&) {
    return b.reduce(Operation::reduce_min, keys.shape(), [&](const Dims& i) { return min(keys[i], 0); });
  });
  b.require(equal(b.element(lowest_key), 0), "expected no negative key, found {}", {b.element(lowest_key)});
  const Value places = b.map(keys.shape(), [&](const Dims& i) { return min(keys[i], Dim(size)); });
  return unsqueeze(b, spread(b, values, places, size, zero_or_text(b, dtype, "0.f")), 0);
}

const OperatorFamily kFamily{
    {"ai.onnx.ml/CastMap", cast_map},
    {"ai.onnx.ml/DictVectorizer", dict_vectorizer},
    {"ai.onnx.ml/ZipMap", zip_map},
};

}  // namespace
}  // namespace pliant::onnx_import::maps_family
