#include "vm/stream/stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "vm/core/error.h"
#include "vm/run/boundary.h"

namespace pliant {
namespace {

// The ports that are not state, and where they are among all.
struct Visible {
  Visible(const std::vector<Port>& all, const std::vector<StatePair>& pairs, uint32_t StatePair::* state,
          uint32_t CachePorts::* cache, std::span<const int32_t> axes, std::optional<uint32_t> hidden = {}) {
    for (uint32_t i = 0; i < all.size(); ++i) {
      const auto uses = [&](const StatePair& pair) {
        return pair.*state == i || (pair.cache && *pair.cache.*cache == i);
      };
      if (i == hidden || std::ranges::any_of(pairs, uses)) continue;
      ports.push_back(all[i]);
      positions.push_back(i);
      time_axes.push_back(i < axes.size() ? axes[i] : -1);
    }
  }

  std::vector<Port> ports;
  std::vector<uint32_t> positions;
  std::vector<int32_t> time_axes;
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

Datum copied(Datum value) {
  for_each_tensor(value, [](Tensor& tensor) { tensor = tensor.clone(); });
  return value;
}

Datum no_frames(const Port& port) {
  std::array<int64_t, kMaxRank> shape{};
  const size_t rank = port.shape ? std::min(port.shape->size(), kMaxRank) : 0;
  for (size_t axis = 0; axis < rank; ++axis) shape[axis] = std::max<int64_t>((*port.shape)[axis].size, 0);
  return rank == 0 ? Datum() : Tensor::allocate(port.dtype, std::span(shape).first(rank));
}

// Sets `kept` to `value` without its frames. That is seldom a change, and only a change allocates.
void keep(Datum& kept, const Datum& value, int32_t time_axis) {
  const auto *tensor = std::get_if<Tensor>(&value), *old = std::get_if<Tensor>(&std::as_const(kept));
  if (!tensor) {
    kept = copied(value);
    return;
  }
  std::array<int64_t, kMaxRank> sizes;
  const std::span shape(sizes.begin(), std::ranges::copy(tensor->shape(), sizes.begin()).out);
  if (time_axis >= 0 && time_axis < std::ssize(shape)) shape[time_axis] = 0;
  if (old && std::ranges::equal(old->shape(), shape) &&
      (old->size() == 0 ||
       (old->dtype() != DType::string && !std::memcmp(old->data(), tensor->data(), old->byte_size()))))
    return;
  kept = time_axis < 0 ? tensor->clone() : Tensor::allocate(tensor->dtype(), shape);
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
        timing(executable->program().functions[0].timing),
        end(timing ? timing->end : std::nullopt),
        inputs(executable->inputs(), pairs, &StatePair::input, &CachePorts::buffer,
               timing ? timing->input_axes : std::span<const int32_t>(), end),
        outputs(executable->outputs(), pairs, &StatePair::output, &CachePorts::length,
                timing ? timing->output_axes : std::span<const int32_t>()) {
    if (pairs.empty())
      throw Error(
          ErrorCode::usage,
          "a stream needs state: name the outputs that become inputs, or compile the model with the option `stateful`");
  }

  std::shared_ptr<const Executable> executable;
  std::vector<StatePair> pairs;
  const std::optional<Timing>& timing;
  std::optional<uint32_t> end;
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
  return call(context, inputs, options, false);
}

std::vector<Datum> Stream::call(Context& context, std::span<const Datum> inputs, const RunOptions& options, bool ends) {
  const Call call = begin(inputs, options, ends);
  std::vector<Datum> results;
  try {
    results = context.run(call.arguments, call.options);
  } catch (const Error& error) {
    call.zeros.explain(error);
    throw;
  }
  confirm(call, results);
  return commit(call, std::move(results));
}

Stream::Call Stream::begin(std::span<const Datum> inputs, const RunOptions& options, bool ends) {
  static constexpr bool kTrue = true;
  const Wiring& wiring = *wiring_;
  const Function& model = wiring.executable->program().functions[0];
  if (inputs.size() > wiring.inputs.ports.size()) InputChecker(wiring.inputs.ports).check(inputs);

  std::vector<Datum> arguments(model.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[wiring.inputs.positions[i]] = inputs[i];
  if (ends && wiring.end) arguments[*wiring.end] = Tensor::borrow(DType::boolean, {}, &kTrue);
  const bool appends = filling_ && !filling_->is_taken.exchange(true);
  for (size_t i = 0; i < state_.size(); ++i) arguments[wiring.pairs[i].input] = appends ? state_[i] : part(i);
  StreamZeros zeros(model, wiring.pairs, arguments);
  RunOptions lending = options;
  for (size_t i = 0; i < state_.size(); ++i) {
    const StatePair& pair = wiring.pairs[i];
    if (!pair.cache) continue;
    lending.lends_caches = true;
    arguments[pair.cache->buffer] = arguments[pair.input];
    if (auto* past = std::get_if<Tensor>(&arguments[pair.input]); past && appends)
      *past = Tensor::borrow(past->dtype(), shape_with(*past, pair.cache->axis, filling_->lengths[i]), past->data());
  }
  return {std::move(arguments), lending, std::move(zeros), ends};
}

void Stream::confirm(const Call& call, std::span<const Datum> results) const {
  const Function& model = executable()->program().functions[0];
  ensure(results.size() == model.outputs.size(), "a stream runs in a context for its own executable");
  call.zeros.confirm(results);
  for (const StatePair& pair : pairs()) {
    const Port& input = model.inputs[pair.input];
    if (const std::string problem = mismatch(input, results[pair.output]); !problem.empty())
      throw Error(ErrorCode::run, "output {:?} is {}, so it cannot become input {:?}: {}",
                  model.outputs[pair.output].name, describe(results[pair.output]), input.name, problem);
  }
}

std::vector<Datum> Stream::commit(const Call& call, std::vector<Datum> results) {
  const Wiring& wiring = *wiring_;
  auto filling = call.options.lends_caches ? std::make_shared<Filling>() : nullptr;
  for (size_t i = 0; filling && i < state_.size(); ++i) {
    const std::optional<CachePorts>& cache = wiring.pairs[i].cache;
    filling->lengths.push_back(cache ? std::get<Tensor>(results[cache->length]).elements<int64_t>()[0] : 0);
  }
  std::vector<Datum> outputs;
  outputs.reserve(wiring.outputs.positions.size());
  for (const uint32_t position : wiring.outputs.positions) outputs.push_back(std::move(results[position]));
  if (wiring.timing && !call.ends) {
    const Visible& ports = wiring.end ? wiring.inputs : wiring.outputs;
    kept_.resize(ports.ports.size());
    for (size_t i = 0; i < kept_.size(); ++i)
      keep(kept_[i], wiring.end ? call.arguments[ports.positions[i]] : outputs[i], ports.time_axes[i]);
  }
  for (size_t i = 0; i < state_.size(); ++i) state_[i] = results[wiring.pairs[i].output];
  filling_ = std::move(filling);
  if (call.ends) reset();
  return outputs;
}

std::vector<Datum> Stream::finish(Context& context, std::span<const Datum> inputs, const RunOptions& options) {
  return call(context, inputs, options, true);
}

std::vector<Datum> Stream::flush(Context& context, const RunOptions& options) {
  const Wiring& wiring = *wiring_;
  if (wiring.end && !kept_.empty()) return finish(context, kept_, options);
  if (wiring.end && !std::holds_alternative<None>(state_[0]))
    throw Error(ErrorCode::usage,
                "the stream was given its state, so it needs a chunk before a flush, if an empty one");
  std::vector<Datum> rest(outputs().size());
  for (size_t i = 0; i < rest.size(); ++i)
    rest[i] = !kept_.empty() ? copied(kept_[i]) : wiring.outputs.time_axes[i] < 0 ? Datum() : no_frames(outputs()[i]);
  reset();
  return rest;
}

int64_t Stream::delay() const { return wiring_->timing ? wiring_->timing->delay : 0; }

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
  for (const std::vector<Datum>* parts : {&state_, &kept_}) {
    for (const Datum& held : *parts) {
      if (const auto* tensor = std::get_if<Tensor>(&held)) bytes += bytes_in(*tensor);
      if (const auto* sequence = std::get_if<Sequence>(&held))
        for (const Tensor& item : sequence->items()) bytes += bytes_in(item) + int64_t{sizeof(Tensor)};
    }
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
  const Datum copy = copied(value);
  std::vector<Datum> next = state();
  next[pair] = copy;
  set_state(std::move(next), kept_);
  first_state_[pair] = copy;
}

void Stream::set_state(std::vector<Datum> state, std::vector<Datum> kept_for_flush) {
  if (state.size() != state_.size())
    throw Error(ErrorCode::input, "the stream's state has {} part(s), but got {}", state_.size(), state.size());
  for (size_t i = 0; i < state.size(); ++i) check_state(i, state[i]);
  const std::vector<Port>& ports = wiring_->end ? inputs() : outputs();
  for (size_t i = 0; i < kept_for_flush.size(); ++i)
    if (kept_for_flush.size() != ports.size() ||
        (!std::holds_alternative<None>(kept_for_flush[i]) && !mismatch(ports[i], kept_for_flush[i]).empty()))
      throw Error(ErrorCode::input, "what the state keeps for a flush does not fit the model");
  state_ = std::move(state);
  kept_ = std::move(kept_for_flush);
  filling_.reset();
}

}  // namespace pliant
