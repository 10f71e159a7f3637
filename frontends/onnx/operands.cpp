#include "frontends/onnx/operands.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/operators/basic.h"

namespace pliant::onnx_import {

std::optional<Dims> find_integers(OnnxNode& node, std::string_view name) {
  const auto attribute = node.find<std::vector<int64_t>>(name);
  return attribute ? std::optional(Dims(attribute->begin(), attribute->end())) : std::nullopt;
}

std::optional<Dims> find_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since) {
  if (node.opset < since) return find_integers(node, name);
  const Value input = node.optional_input(position);
  return input ? std::optional(node.b.elements(input)) : std::nullopt;
}

Dims get_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since) {
  std::optional<Dims> integers = find_integers(node, name, position, since);
  if (!integers) throw Error(ErrorCode::model, "the operand {} is required", name);
  return *std::move(integers);
}

Value gemm_operand(OnnxNode& node, size_t position, std::string_view name) {
  const Value matrix = node.input(position);
  expect_rank(matrix, 2, name);
  return node.flag(fmt::format("trans{}", name)) ? transpose(node.b, matrix, {1, 0}) : matrix;
}

Outputs for_each_length(OnnxNode& node, size_t position, Outputs (*translate)(OnnxNode&), int64_t most) {
  const Value list = node.optional_input(position);
  if (!list || list.rank() == 0 || list.dim(-1).is_constant()) return translate(node);
  node.b.require(less_equal(list.dim(-1), most), "expected at most {} axes or sizes, found {}", {most, list.dim(-1)});
  const Values inputs = node.inputs;
  return for_each_count(node.b, list.dim(-1), (2U << most) - 1, [&](int64_t length) -> Values {
    node.b.require_equal(length, list.dim(-1), "expected {} axes or sizes, found {}");
    node.inputs = inputs;
    node.inputs[position] = narrow_axis(node.b, list, -1, 0, length);
    return translate(node);
  });
}

Outputs translate_as(OnnxNode& node, std::string_view name, Values inputs) {
  // The node is restored after a failure too, since a branch goes on to build it for another rank.
  struct Restorer {
    OnnxNode& node;
    Values inputs;
    int64_t opset;
    ~Restorer() {
      node.inputs.swap(inputs);
      node.opset = opset;
    }
  } const restorer{node, std::exchange(node.inputs, std::move(inputs)), std::exchange(node.opset, 13)};
  return find_operator(name)->translate(node);
}

size_t place_of_choice(OnnxNode& node, std::string_view name, const std::vector<std::string_view>& allowed) {
  const std::string value = node.find<std::string>(name).value_or(std::string(allowed[0]));
  const auto found = std::ranges::find(allowed, value);
  if (found == allowed.end())
    throw Error(ErrorCode::unsupported, "expected the attribute {} to be one of {}, found {:?}", name,
                fmt::join(allowed, ", "), value);
  return found - allowed.begin();
}

}  // namespace pliant::onnx_import
