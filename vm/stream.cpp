#include "vm/stream.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "vm/boundary.h"
#include "vm/error.h"
#include "vm/stream_zeros.h"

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
  return !output.shape || !input.shape ||
         std::ranges::equal(*output.shape, *input.shape, [](const Extent& a, const Extent& b) {
           return !a.is_fixed() || !b.is_fixed() || a.size == b.size;
         });
}

// The ports that are not state, and where they are among all.
struct Visible {
  Visible(const std::vector<Port>& all, const std::vector<StatePair>& pairs, uint32_t StatePair::* side) {
    for (uint32_t i = 0; i < all.size(); ++i) {
      if (std::ranges::find(pairs, i, side) != pairs.end()) continue;
      ports.push_back(all[i]);
      positions.push_back(i);
    }
  }

  std::vector<Port> ports;
  std::vector<uint32_t> positions;
};

std::vector<StatePair> all_pairs(const Function& model, std::span<const StateNames> named) {
  std::vector<StatePair> pairs = model.states;
  for (const StateNames& names : named) {
    const StatePair pair{.output = position_of(model.outputs, names.output, "output"),
                         .input = position_of(model.inputs, names.input, "input")};
    if (std::ranges::find(pairs, pair.input, &StatePair::input) != pairs.end())
      throw Error(ErrorCode::usage, "input {:?} is state already", names.input);
    const Port &output = model.outputs[pair.output], &input = model.inputs[pair.input];
    if (!may_fit(output, input))
      throw Error(ErrorCode::usage, "output {:?} is {}, so it cannot become input {:?}, which is {}", output.name,
                  describe_type(output), input.name, describe_type(input));
    pairs.push_back(pair);
  }
  if (pairs.empty())
    throw Error(ErrorCode::usage,
                "a stream needs state: name the outputs that become inputs, or compile the model with --stateful");
  return pairs;
}

}  // namespace

// What a stream shares with its forks.
struct Stream::Wiring {
  Wiring(std::shared_ptr<const Executable> model, std::span<const StateNames> named)
      : executable(std::move(model)),
        pairs(all_pairs(executable->program().functions[0], named)),
        inputs(executable->inputs(), pairs, &StatePair::input),
        outputs(executable->outputs(), pairs, &StatePair::output) {}

  std::shared_ptr<const Executable> executable;
  std::vector<StatePair> pairs;
  Visible inputs;
  Visible outputs;
};

Stream::Stream(std::shared_ptr<const Executable> executable, std::span<const StateNames> pairs)
    : wiring_(std::make_shared<Wiring>(std::move(executable), pairs)),
      first_state_(wiring_->pairs.size()),
      state_(first_state_) {}

const std::shared_ptr<const Executable>& Stream::executable() const { return wiring_->executable; }
const std::vector<Port>& Stream::inputs() const { return wiring_->inputs.ports; }
const std::vector<Port>& Stream::outputs() const { return wiring_->outputs.ports; }
const std::vector<StatePair>& Stream::pairs() const { return wiring_->pairs; }

std::vector<Datum> Stream::run(Context& context, std::span<const Datum> inputs, const RunOptions& options) {
  const Wiring& wiring = *wiring_;
  const Function& model = wiring.executable->program().functions[0];
  if (inputs.size() > wiring.inputs.ports.size()) InputChecker(wiring.inputs.ports).check(inputs);

  std::vector<Datum> arguments(model.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[wiring.inputs.positions[i]] = inputs[i];
  for (size_t i = 0; i < state_.size(); ++i) arguments[wiring.pairs[i].input] = state_[i];
  const StreamZeros zeros(model, wiring.pairs, arguments);

  std::vector<Datum> results;
  try {
    results = context.run(arguments, options);
  } catch (const Error& error) {
    zeros.explain(error);
    throw;
  }
  ensure(results.size() == model.outputs.size(), "a stream runs in a context for its own executable");
  zeros.confirm(results);
  for (const StatePair& pair : wiring.pairs) {
    const Port& input = model.inputs[pair.input];
    if (const std::string problem = mismatch(input, results[pair.output]); !problem.empty())
      throw Error(ErrorCode::run, "output {:?} is {}, so it cannot become input {:?}: {}",
                  model.outputs[pair.output].name, describe(results[pair.output]), input.name, problem);
  }

  std::vector<Datum> outputs;
  outputs.reserve(wiring.outputs.positions.size());
  for (const uint32_t position : wiring.outputs.positions) outputs.push_back(std::move(results[position]));
  for (size_t i = 0; i < state_.size(); ++i) state_[i] = results[wiring.pairs[i].output];
  return outputs;
}

void Stream::check_state(size_t pair, const Datum& value) const {
  if (std::holds_alternative<None>(value)) return;
  const Port& input = executable()->inputs()[pairs()[pair].input];
  if (const std::string problem = mismatch(input, value); !problem.empty())
    throw Error(ErrorCode::input, "state {:?}: expected {}, found {}: {}", input.name, describe_type(input),
                describe(value), problem);
}

void Stream::start_from(std::string_view name, const Datum& value) {
  const size_t input = find_input(executable()->inputs(), name);
  const size_t pair = std::ranges::find(pairs(), input, &StatePair::input) - pairs().begin();
  if (pair == pairs().size()) throw Error(ErrorCode::input, "input {:?} is not part of the stream's state", name);
  check_state(pair, value);
  Datum copy = value;
  for_each_tensor(copy, [](Tensor& tensor) { tensor = tensor.clone(); });
  state_[pair] = first_state_[pair] = copy;
}

void Stream::set_state(std::vector<Datum> state) {
  if (state.size() != state_.size())
    throw Error(ErrorCode::input, "the stream's state has {} part(s), but got {}", state_.size(), state.size());
  for (size_t i = 0; i < state.size(); ++i) check_state(i, state[i]);
  state_ = std::move(state);
}

}  // namespace pliant
