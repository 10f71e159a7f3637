#pragma once

#include <utility>

#include "compiler/operators/any_rank.h"
#include "frontends/onnx/operator.h"

// Reading attributes, and the inputs that later versions have in their place.
namespace pliant::onnx_import {

std::optional<Dims> find_integers(OnnxNode& node, std::string_view name);
// Integers that are the attribute `name` before opset `since`, and input `position` from then on.
std::optional<Dims> find_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since);
Dims get_integers(OnnxNode& node, std::string_view name, size_t position, int64_t since);

// Input `position`, the matrix `name` (A or B), transposed if the attribute transA or transB says so.
Value gemm_operand(OnnxNode& node, size_t position, std::string_view name);

// The length of a list of axes or sizes decides ranks. If that of input `position` (its last axis) is known only at
// run time, this builds the node once for each length up to `most`, in branches, so the result may be unranked.
Outputs for_each_length(OnnxNode& node, size_t position, Outputs (*translate)(OnnxNode&),
                        int64_t most = kHighestUnknownRank);

template <Outputs (*kTranslate)(OnnxNode&), size_t kPosition, int64_t kMost = kHighestUnknownRank>
Outputs any_length(OnnxNode& node) {
  return for_each_length(node, kPosition, kTranslate, kMost);
}

// The outputs of the operator `name`, as of opset 13, for the node's attributes and these inputs. Its traits do not
// apply.
Outputs translate_as(OnnxNode& node, std::string_view name, Values inputs);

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
