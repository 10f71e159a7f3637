#include "vm/stream/stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "vm/core/error.h"
#include "vm/run/boundary.h"
#include "vm/stream/stream_zeros.h"

namespace pliant {
namespace {

// The ports that are not state, and where they are among all.
struct Visible {
  Visible(const std::vector<Port>& all, const std::vector<StatePair>& pairs, uint32_t StatePair::* state,
          uint32_t CachePorts::* cache) {
    for (uint32_t i = 0; i < all.size(); ++i) {
      const auto uses = [&](const StatePair& pair) {
        return pair.*state == i || (pair.cache && *pair.cache.*cache == i);
      };
      if (std::ranges::any_of(pairs, uses)) continue;
      ports.push_back(all[i]);
      positions.push_back(i);
    }
  }

  std::vector<Port> ports;
  std::vector<uint32_t> positions;
};

std::vector<int64_t> shape_with(const Tensor& tensor, size_t axis, int64_t size) {
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  shape[axis] = size;
  return shape;
}

Tensor copy_start(const Tensor& buffer, size_t axis, int64_t length) {
  const Tensor start = Tensor::allocate(buffer.dtype(), shape_with(buffer, axis, length));
  const int64_t rows = start.size() == 0 ? 0 : count_elements(buffer.shape().first(axis));
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(static_cast<char*>(start.data()) + row * (start.byte_size() / rows),
                static_cast<const char*>(buffer.data()) + row * (buffer.byte_size() / rows), start.byte_size() / rows);
  return start;
}

int64_t bytes_in(const Tensor& tensor) {
  int64_t bytes = tensor.byte_size();
  if (tensor.dtype() == DType::string)
    for (const std::string& text : tensor.elements<std::string>()) bytes += std::ssize(text);
  return bytes;
}

}  // namespace

// What a stream shares with its forks.
struct Stream::Wiring {
  Wiring(std::shared_ptr<const Executable> model, std::span<const StateNames> named)
      : executable(std::move(model)),
        pairs(state_pairs(executable->program().functions[0], named)),
        inputs(executable->inputs(), pairs, &StatePair::input, &CachePorts::buffer),
        outputs(executable->outputs(), pairs, &StatePair::output, &CachePorts::length) {
    if (pairs.empty())
      throw Error(
          ErrorCode::usage,
          "a stream needs state: name the outputs that become inputs, or compile the model with the option `stateful`");
  }

  std::shared_ptr<const Executable> executable;
  std::vector<StatePair> pairs;
  Visible inputs;
  Visible outputs;
};

// How far the buffers are filled. Forks share the buffers, so only the first to run may append, and the others copy.
struct Stream::Filling {
  std::vector<int64_t> lengths;  // By pair.
  std::atomic<bool> is_taken = false;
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
  const bool appends = filling_ && !filling_->is_taken.exchange(true);
  for (size_t i = 0; i < state_.size(); ++i) arguments[wiring.pairs[i].input] = appends ? state_[i] : part(i);
  const StreamZeros zeros(model, wiring.pairs, arguments);
  RunOptions lending = options;
  for (size_t i = 0; i < state_.size(); ++i) {
    const StatePair& pair = wiring.pairs[i];
    if (!pair.cache) continue;
    lending.lends_caches = true;
    arguments[pair.cache->buffer] = arguments[pair.input];
    Tensor& past = std::get<Tensor>(arguments[pair.input]);
    if (appends)
      past = Tensor::borrow(past.dtype(), shape_with(past, pair.cache->axis, filling_->lengths[i]), past.data());
  }

  std::vector<Datum> results;
  try {
    results = context.run(arguments, lending);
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

  auto filling = lending.lends_caches ? std::make_shared<Filling>() : nullptr;
  for (size_t i = 0; filling && i < state_.size(); ++i) {
    const std::optional<CachePorts>& cache = wiring.pairs[i].cache;
    filling->lengths.push_back(cache ? std::get<Tensor>(results[cache->length]).elements<int64_t>()[0] : 0);
  }
  std::vector<Datum> outputs;
  outputs.reserve(wiring.outputs.positions.size());
  for (const uint32_t position : wiring.outputs.positions) outputs.push_back(std::move(results[position]));
  for (size_t i = 0; i < state_.size(); ++i) state_[i] = results[wiring.pairs[i].output];
  filling_ = std::move(filling);
  return outputs;
}

std::vector<Datum> Stream::flush(Context&, const RunOptions&) {
  reset();
  return std::vector<Datum>(outputs().size());
}

int64_t Stream::delay() const { return 0; }

Datum Stream::part(size_t pair) const {
  const std::optional<CachePorts>& cache = pairs()[pair].cache;
  if (!cache || !filling_) return state_[pair];
  return copy_start(std::get<Tensor>(state_[pair]), cache->axis, filling_->lengths[pair]);
}

std::vector<Datum> Stream::state() const {
  std::vector<Datum> parts(state_.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = part(i);
  return parts;
}

int64_t Stream::held_bytes() const {
  int64_t bytes = 0;
  for (const Datum& held : state_) {
    if (const auto* tensor = std::get_if<Tensor>(&held)) bytes += bytes_in(*tensor);
    if (const auto* sequence = std::get_if<Sequence>(&held))
      for (const Tensor& item : sequence->items()) bytes += bytes_in(item) + int64_t{sizeof(Tensor)};
  }
  return bytes;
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
  std::vector<Datum> next = state();
  next[pair] = copy;
  set_state(std::move(next));
  first_state_[pair] = copy;
}

void Stream::set_state(std::vector<Datum> state) {
  if (state.size() != state_.size())
    throw Error(ErrorCode::input, "the stream's state has {} part(s), but got {}", state_.size(), state.size());
  for (size_t i = 0; i < state.size(); ++i) check_state(i, state[i]);
  state_ = std::move(state);
  filling_.reset();
}

}  // namespace pliant
