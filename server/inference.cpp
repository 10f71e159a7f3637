#include "server/inference.h"

#include <algorithm>
#include <set>

#include "server/protocol/responses.h"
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

// The inputs by position. Those that are state go into `stream`.
std::vector<Datum> arrange_inputs(const ServedModel& model, const InferRequest& request,
                                  std::optional<Stream>& stream) {
  std::vector<Datum> inputs(model.inputs().size());
  std::set<std::string_view> seen;
  for (const auto& [name, tensor] : request.inputs) {
    if (!seen.insert(name).second) throw Error(ErrorCode::input, "input {:?} is given twice", name);
    const std::optional<size_t> part = part_named(stream, name);
    if (!part) {
      inputs[find_input(model.inputs(), name)] = tensor;
      continue;
    }
    if (request.sequence && !request.sequence->starts)
      throw Error(ErrorCode::input, "input {:?} is state, so it may come only with sequence_start", name);
    // Not start_from, which would keep a copy for as long as the stream is open.
    std::vector<Datum> state = stream->state();
    state[*part] = tensor;
    stream->set_state(std::move(state));
  }
  return put_maps_together(model.own_inputs(), std::move(inputs));
}

struct Choice {
  size_t position;
  bool is_binary;
};

std::vector<Choice> choose_outputs(const std::vector<Port>& ports, const InferRequest& request) {
  std::vector<Choice> choices;
  for (size_t i = 0; i < ports.size() && request.outputs.empty(); ++i) choices.push_back({i, request.wants_binary});
  for (const auto& [name, is_binary] : request.outputs) {
    const size_t position = find_output(ports, name);
    if (std::ranges::find(choices, position, &Choice::position) != choices.end())
      throw Error(ErrorCode::input, "output {:?} is asked for twice", name);
    choices.push_back({position, is_binary});
  }
  return choices;
}

}  // namespace

HttpResponse infer(std::string_view name, const std::shared_ptr<ServedModel>& latest, const InferRequest& request,
                   StreamTable& streams, Clock::time_point deadline) {
  std::optional<StreamTable::Lease> lease;
  if (request.sequence) lease.emplace(streams, name, *request.sequence, latest);
  ServedModel& model = lease ? *lease->model() : *latest;
  std::optional<Stream> stream = lease ? lease->stream() : model.blank_stream();
  const std::vector<Datum> inputs = arrange_inputs(model, request, stream);
  const std::vector<Choice> choices = choose_outputs(model.outputs(), request);

  const Seconds time_left = deadline - Clock::now();
  if (time_left.count() <= 0) throw Error(ErrorCode::timeout, "the request's time ran out before it could run");
  const RunOptions options{.timeout = time_left};
  const bool ends_signal = stream && (!request.sequence || request.sequence->ends);
  const std::vector<Datum> outputs = take_maps_apart(
      model.own_outputs(), ends_signal ? model.runner().finish(*stream, inputs, options)
                                       : model.runner().run(inputs, options, stream ? &*stream : nullptr));

  std::vector<Result> results;
  for (const auto& [position, is_binary] : choices)
    if (const auto* tensor = std::get_if<Tensor>(&outputs[position]))
      results.push_back({model.outputs()[position].name, *tensor, is_binary});
  HttpResponse response = infer_response(name, request.id, results);
  if (lease) lease->commit(std::move(*stream));
  return response;
}

}  // namespace pliant::server
