#include "frontends/onnx/operators/attribute_lists.h"

#include <utility>

#include "compiler/operators/basic.h"

namespace pliant::onnx_import {
namespace {

template <typename T>
std::optional<Tensor> find_list(OnnxNode& node, const std::string& name, DType dtype) {
  const auto items = node.find<std::vector<T>>(name);
  return items ? std::optional(Tensor::of(dtype, {std::ssize(*items)}, *items)) : std::nullopt;
}

}  // namespace

Tensor read_list(OnnxNode& node, const std::string& prefix) {
  std::vector<std::optional<Tensor>> found{
      node.find<Tensor>(prefix + "_tensor"), find_list<int64_t>(node, prefix + "_ints", DType::i64),
      find_list<int64_t>(node, prefix + "_int64s", DType::i64), find_list<float>(node, prefix + "_floats", DType::f32),
      find_list<std::string>(node, prefix + "_strings", DType::string)};
  std::erase_if(found, [](const auto& list) { return !list; });
  if (found.size() > 1) std::erase_if(found, [](const auto& list) { return list->size() == 0; });
  if (found.size() != 1) throw Error(ErrorCode::model, "expected one list of {}, found {}", prefix, found.size());
  return found[0]->reshaped(std::array{found[0]->size()});
}

std::vector<float> read_floats(OnnxNode& node, std::string_view name) {
  return node.find<std::vector<float>>(name).value_or(std::vector<float>());
}

void expect_length(size_t found, int64_t expected, std::string_view what) {
  if (std::cmp_not_equal(found, expected))
    throw Error(ErrorCode::model, "expected {} {}, found {}", expected, what, found);
}

Value read_rows(OnnxNode& node) {
  const Value x = node.input(0);
  if (x.rank() == 1) return unsqueeze(node.b, x, 0);
  expect_rank(x, 2, "the input");
  return x;
}

}  // namespace pliant::onnx_import
