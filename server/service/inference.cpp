#include "server/service/inference.h"

#include <algorithm>

#include "server/protocol/classification.h"
#include "session/maps.h"
#include "vm/program/find_output.h"

namespace pliant::server {
namespace {

// Which part of the stream's state the input called `name` is, if any.
std::optional<size_t> part_named(const std::optional<Stream>& stream, std::string_view name) {
  for (size_t i = 0; stream && i < stream->pairs().size(); ++i)
    if (stream->executable()->inputs()[stream->pairs()[i].input].name == name) return i;
  return std::nullopt;
}

}  // namespace

void Inference::prepare(InferRequest request, std::string_view version, Owner owner) {
  const SequenceStep& step = request.sequence;
  const bool is_step = !step.id.empty();
  if (!is_step && (step.starts || step.ends))
    throw Error(ErrorCode::input, "sequence_start and sequence_end need a sequence_id that is neither 0 nor empty");
  // An open sequence has its version, even one that a reload has replaced.
  model_ = service_.models.find(*model_name_, is_step && !step.starts ? "" : version);
  if (is_step) {
    model_ = lease_.emplace(service_.streams, owner, step, model_).model();
    if (!version.empty() && version != fmt::to_string(model_->version()))
      throw Error(ErrorCode::input, "the sequence {} is of version {}, not {:.100?}", step.id, model_->version(),
                  version);
    stream_ = lease_->stream();
  } else {
    stream_ = model_->blank_stream();
  }
  arrange_inputs(request);
  choose_outputs(request);
  id_ = std::move(request.id);

  inputs = arguments_;
  stream = stream_ ? &*stream_ : nullptr;
  ends_signal = stream_ && (!is_step || step.ends);
  runner = &model_->runner();
  priority = model_->priority_for(request.priority);
  deadline = later(arrival_, std::min(service_.limits.timeout, request.timeout.value_or(service_.limits.timeout)));
}

// Those that are state go into the stream.
void Inference::arrange_inputs(const InferRequest& request) {
  std::vector<Datum> given(model_->inputs().size());
  for (auto input = request.inputs.begin(); input != request.inputs.end(); ++input) {
    const auto& [name, tensor] = *input;
    if (std::ranges::find(request.inputs.begin(), input, name, &NamedTensor::name) != input)
      throw Error(ErrorCode::input, "input {:?} is given twice", name);
    const std::optional<size_t> part = part_named(stream_, name);
    if (!part) {
      const size_t position = find_input(model_->inputs(), name);
      given[position] = model_->take_input(position, tensor);
      if (model_->has_batch_axis() && tensor.rank() > 0) items_ = tensor.shape()[0];
      continue;
    }
    if (lease_ && !request.sequence.starts)
      throw Error(ErrorCode::input, "input {:?} is state, so it may come only with sequence_start", name);
    // Not start_from, which would keep a copy for as long as the stream is open.
    std::vector<Datum> state = stream_->state();
    state[*part] = tensor;
    stream_->set_state(std::move(state));
  }
  const bool has_maps = given.size() != model_->own_inputs().size();
  arguments_ = has_maps ? put_maps_together(model_->own_inputs(), std::move(given)) : std::move(given);
}

void Inference::choose_outputs(const InferRequest& request) {
  const std::vector<Port>& ports = model_->outputs();
  for (size_t i = 0; i < ports.size() && request.outputs.empty(); ++i) choices_.push_back({i, request.wants_binary, 0});
  for (const auto& [name, is_binary, classes] : request.outputs) {
    const size_t position = find_output(ports, name);
    if (std::ranges::find(choices_, position, &Choice::position) != choices_.end())
      throw Error(ErrorCode::input, "output {:?} is asked for twice", name);
    choices_.push_back({position, is_binary, classes});
  }
}

Answer Inference::answer_from(const std::vector<Datum>& outputs) const {
  Answer answer{model_->name(), model_->version(), id_};
  for (const auto& [position, is_binary, classes] : choices_) {
    const ServedModel::Output& output = model_->output(position);
    const auto* tensor = std::get_if<Tensor>(&outputs[output.position]);
    if (!tensor) continue;
    Result& result = answer.results.emplace_back(model_->outputs()[position].name, *tensor, is_binary);
    try {
      if (output.reshape) result.tensor = output.reshape->outwards(result.tensor);
      if (classes > 0) result.tensor = top_classes(result.tensor, classes, output.has_batch_axis, output.labels);
    } catch (const Error& error) {
      throw error.within(fmt::format("output {:?}", result.name));
    }
  }
  return answer;
}

void Inference::end(size_t company) {
  const Clock::time_point ended_at = Clock::now();
  try {
    if (is_cancelled) expect_wanted(ended_at);
    encode(answer_from(take_maps_apart(model_->own_outputs(), take_outputs())));
    if (lease_) lease_->commit(std::move(*stream_));
  } catch (const std::exception&) {
    return fail(std::current_exception());
  }
  const Clock::time_point now = Clock::now();
  model_->usage().count_success({queued_at - arrival_, started_at - queued_at, ended_at - started_at, now - ended_at},
                                company, items_, now);
  service_.metrics.count_request(*model_name_, Status::ok, now - arrival_);
  let_go();
  deliver(nullptr);
}

void Inference::fail(const std::exception_ptr& cause) {
  const Failure failure(cause);
  const Clock::time_point now = Clock::now();
  if (model_) model_->usage().count_failure(now - arrival_, now);
  if (model_name_) service_.metrics.count_request(*model_name_, failure.status, now - arrival_);
  let_go();
  deliver(&failure);
}

// The sequence must be free before the client can hear of the end, and send its next request.
void Inference::let_go() {
  lease_.reset();
  stream_.reset();
  arguments_.clear();
}

}  // namespace pliant::server
