#include "vm/program/state_pairs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "vm/core/error.h"

namespace pliant {
namespace {

uint32_t position_of(const std::vector<Port>& ports, const std::string& name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  throw Error(ErrorCode::usage, "the model has no {0} named {1:?} to be state\n  its {0}s: {2}", kind, name,
              fmt::join(ports | std::views::transform(&Port::name), ", "));
}

bool may_fit(const Port& output, const Port& input) {
  if (output.dtype != input.dtype || output.is_sequence != input.is_sequence) return false;
  if (output.key_dtype || input.key_dtype) return false;
  return !output.shape || !input.shape ||
         std::ranges::equal(*output.shape, *input.shape, [](const Extent& a, const Extent& b) {
           return !a.is_fixed() || !b.is_fixed() || a.size == b.size;
         });
}

}  // namespace

std::vector<StatePair> state_pairs(const Function& model, std::span<const StateNames> named) {
  std::vector<StatePair> pairs = model.states;
  for (const StateNames& names : named) {
    const StatePair pair{.output = position_of(model.outputs, names.output, "output"),
                         .input = position_of(model.inputs, names.input, "input")};
    const Port &output = model.outputs[pair.output], &input = model.inputs[pair.input];
    if (const auto earlier = std::ranges::find(pairs, pair.input, &StatePair::input); earlier != pairs.end()) {
      if (earlier->output == pair.output) continue;
      throw Error(ErrorCode::usage, "input {:?} is state already, and comes from output {:?}", input.name,
                  model.outputs[earlier->output].name);
    }
    if (!may_fit(output, input))
      throw Error(ErrorCode::usage, "output {:?} is {}, so it cannot become input {:?}, which is {}", output.name,
                  describe_type(output), input.name, describe_type(input));
    pairs.push_back(pair);
  }
  return pairs;
}

}  // namespace pliant
