#pragma once

#include "frontends/onnx/operator.h"

namespace pliant::onnx_import {

// Integers that are the attribute `name` before opset `since`, and input `position` from then on.
inline std::optional<Dims> find_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since) {
  if (node.opset >= since) {
    const Value input = node.optional_input(position);
    return input ? std::optional(node.b.elements(input)) : std::nullopt;
  }
  const auto attribute = node.find<std::vector<int64_t>>(name);
  return attribute ? std::optional(Dims(attribute->begin(), attribute->end())) : std::nullopt;
}

inline Dims get_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since) {
  std::optional<Dims> integers = find_integers(node, name, position, since);
  if (!integers) throw Error(ErrorCode::model, "the operand {} is required", name);
  return *std::move(integers);
}

}  // namespace pliant::onnx_import
