#include "frontends/onnx/translate.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "compiler/operators/any_rank.h"
#include "compiler/operators/basic.h"

namespace pliant::onnx_import {
namespace {

// Of the ranks of a node's inputs. Past the first, broadcasting is left to run time; past the second, the highest
// ranks are not served.
constexpr double kFewCombinations = 16;
constexpr double kMostCombinations = 256;

bool holds_halves(Value x) { return x && x.type().is_tensor() && is_half(x.dtype()); }
bool is_unranked(Value x) { return x && x.type().is_tensor() && !x.type().is_ranked(); }

double rank_combinations(const Values& inputs, int64_t highest) {
  double count = 1;
  for (const Value x : std::unordered_set(inputs.begin(), inputs.end()))
    if (is_unranked(x)) count *= std::popcount(served_ranks(x, highest));
  return count;
}

Outputs translate_in_float32(const Operator& translation, OnnxNode& node) {
  const Value first = node.optional_input(0);
  for (Value& input : node.inputs)
    if (holds_halves(input)) input = cast(node.b, input, DType::f32);
  Outputs outputs = translation.translate(node);
  for (Value& output : outputs)
    if (holds_halves(first) && output && output.dtype() == DType::f32) output = node.b.stored_as(output, first.dtype());
  return outputs;
}

// Builds the node for each combination of ranks up to `highest`. Gives the outputs that it has, without gaps.
Values present_outputs(const Operator& translation, OnnxNode& node, const Values& inputs, int64_t highest) {
  if (const auto x = std::ranges::find_if(inputs, is_unranked); x != inputs.end() && !(translation.traits & kAnyRank)) {
    const auto with_rank = [&](Value ranked) {
      Values known = inputs;
      std::ranges::replace(known, *x, ranked);
      return present_outputs(translation, node, known, highest);
    };
    return for_each_rank(node.b, *x, with_rank, highest);
  }
  node.inputs = inputs;
  const Outputs all =
      translation.traits & kInFloat32 ? translate_in_float32(translation, node) : translation.translate(node);
  Values present;
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (!node.has_output(i)) continue;
    if (i >= all.size() || !all[i])
      throw Error(ErrorCode::model, "the node lists {} outputs, but gives no output {}", node.output_count(), i);
    present.push_back(node.b.shortened(all[i]));
  }
  return present;
}

}  // namespace

Values translate(const Operator& translation, OnnxNode& node) {
  const Values inputs = node.inputs;
  if (inputs.size() > translation.most_inputs)
    throw Error(ErrorCode::model, "expected at most {} inputs, found {}", translation.most_inputs, inputs.size());
  int64_t highest = kMaxRank;
  if ((translation.traits & kBroadcasts) && node.opset >= 7 && node.has_output(0) &&
      rank_combinations(inputs, highest) > kFewCombinations)
    return {broadcast_any_ranks(node.b, inputs, [&](const Values& vectors) {
      return present_outputs(translation, node, vectors, highest).at(0);
    })};
  while (highest > 0 && rank_combinations(inputs, highest) > kMostCombinations) --highest;
  const Values present = present_outputs(translation, node, inputs, highest);
  Values outputs(node.output_count());
  for (size_t i = 0, next = 0; i < outputs.size(); ++i)
    if (node.has_output(i)) outputs[i] = present[next++];
  return outputs;
}

}  // namespace pliant::onnx_import
