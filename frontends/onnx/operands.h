#pragma once

#include <utility>

#include "frontends/onnx/operator.h"

// Reading attributes, and the inputs that later versions have in their place.
namespace pliant::onnx_import {

std::optional<Dims> find_integers(OnnxNode& node, std::string_view name);
// Integers that are the attribute `name` before opset `since`, and input `position` from then on.
std::optional<Dims> find_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since);
Dims get_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since);

// Throws unless the string attribute `name` is one of `allowed`, and gives its place there. The first is the default.
size_t place_of_choice(OnnxNode& node, std::string_view name, const std::vector<std::string_view>& allowed);

template <typename T>
T read_choice(OnnxNode& node, std::string_view name, const std::vector<std::pair<std::string_view, T>>& meanings) {
  std::vector<std::string_view> allowed;
  allowed.reserve(meanings.size());
  for (const auto& meaning : meanings) allowed.push_back(meaning.first);
  return meanings[place_of_choice(node, name, allowed)].second;
}

}  // namespace pliant::onnx_import
