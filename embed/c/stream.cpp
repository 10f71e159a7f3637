#include "vm/stream/stream.h"

#include <algorithm>

#include "embed/c/boundary.h"
#include "embed/c/run.h"
#include "embed/c/value.h"
#include "serialize/stream_state.h"
#include "vm/program/find_output.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_stream {
  Stream stream;
  Occupancy occupancy{"stream"};
};

namespace {

const Stream& to_read(const pliant_stream* handle) {
  required(handle, "stream")->occupancy.check_free();
  return handle->stream;
}

template <typename Change>
pliant_status change(pliant_stream* handle, const Change& apply) {
  return guarded([&] {
    const auto turn = required(handle, "stream")->occupancy.enter();
    apply(handle->stream);
  });
}

// Calls `run` with the stream, which keeps its new state only if that returns.
template <typename RunOnce>
pliant_status advance_stream(pliant_stream* handle, const pliant_context* context, const RunOnce& run) {
  return change(handle, [&](Stream& changed) {
    if (required(context, "context")->executable != changed.executable())
      throw Error(ErrorCode::usage, "the context and the stream were made from different models");
    Stream next = changed.fork();  // Giving the outputs can still fail after the model has run.
    run(next);
    changed = std::move(next);
  });
}

}  // namespace

pliant_status pliant_stream_create(const pliant_model* model, const pliant_state_pair* pairs, size_t pair_count,
                                   pliant_stream** stream) {
  return create(stream, "stream", [&] {
    std::vector<StateNames> names;
    for (const pliant_state_pair& pair : std::span(pair_count > 0 ? required(pairs, "pairs") : pairs, pair_count))
      names.push_back({required(pair.output, "output"), required(pair.input, "input")});
    return pliant_stream{Stream(required(model, "model")->executable, names)};
  });
}

pliant_status pliant_stream_fork(const pliant_stream* stream, pliant_stream** copy) {
  return create(copy, "copy", [&] { return pliant_stream{to_read(stream).fork()}; });
}

void pliant_stream_free(pliant_stream* stream) {
  if (stream && !stream->occupancy.is_abandoned()) delete stream;
}

size_t pliant_stream_input_count(const pliant_stream* stream) { return stream ? stream->stream.inputs().size() : 0; }

size_t pliant_stream_output_count(const pliant_stream* stream) { return stream ? stream->stream.outputs().size() : 0; }

const pliant_port* pliant_stream_input(const pliant_stream* stream, size_t index) {
  return stream ? handle_of(stream->stream.inputs(), index) : nullptr;
}

const pliant_port* pliant_stream_output(const pliant_stream* stream, size_t index) {
  return stream ? handle_of(stream->stream.outputs(), index) : nullptr;
}

pliant_status pliant_stream_find_input(const pliant_stream* stream, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_input(required(stream, "stream")->stream.inputs(), required(name, "name"));
  });
}

pliant_status pliant_stream_find_output(const pliant_stream* stream, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_output(required(stream, "stream")->stream.outputs(), required(name, "name"));
  });
}

pliant_status pliant_stream_run(pliant_stream* stream, pliant_context* context, const DLTensor* inputs,
                                size_t input_count, DLTensor* outputs, size_t output_count) {
  return pliant_stream_run_into(stream, context, inputs, input_count, nullptr, outputs, output_count);
}

pliant_status pliant_stream_run_into(pliant_stream* stream, pliant_context* context, const DLTensor* inputs,
                                     size_t input_count, const DLTensor* buffers, DLTensor* outputs,
                                     size_t output_count) {
  return advance_stream(stream, context, [&](Stream& next) {
    run_tensors(*context, &next, {inputs, input_count, outputs, output_count}, buffers);
  });
}

pliant_status pliant_stream_run_values(pliant_stream* stream, pliant_context* context,
                                       const pliant_value* const* inputs, size_t input_count, pliant_value** outputs,
                                       size_t output_count) {
  return advance_stream(stream, context, [&](Stream& next) {
    run_values(*context, &next, {inputs, input_count, outputs, output_count});
  });
}

pliant_status pliant_stream_start_from(pliant_stream* stream, const char* input, const DLTensor* value) {
  return change(stream, [&](Stream& changed) {
    const std::string_view name = required(input, "input");
    changed.start_from(name, read_input(*required(value, "value"), name));
  });
}

pliant_status pliant_stream_start_from_value(pliant_stream* stream, const char* input, const pliant_value* value) {
  return change(stream, [&](Stream& changed) {
    changed.start_from(required(input, "input"), read_value(*required(value, "value")));
  });
}

pliant_status pliant_stream_reset(pliant_stream* stream) {
  return change(stream, [](Stream& changed) { changed.reset(); });
}

pliant_status pliant_stream_save(const pliant_stream* stream, void** bytes, size_t* size) {
  return guarded([&] {
    *required(bytes, "bytes") = nullptr;
    *required(size, "size") = 0;
    const std::string state = save_state(to_read(stream));
    char* copy = new char[state.size()];
    std::ranges::copy(state, copy);
    *bytes = copy;
    *size = state.size();
  });
}

pliant_status pliant_stream_restore(pliant_stream* stream, const void* bytes, size_t size) {
  return change(stream, [&](Stream& changed) {
    restore_state(changed, {static_cast<const char*>(required(bytes, "bytes")), size});
  });
}

void pliant_bytes_free(void* bytes) { delete[] static_cast<char*>(bytes); }
