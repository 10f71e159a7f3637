#include "embed/c/stream.h"

#include <algorithm>

#include "embed/c/boundary.h"
#include "embed/c/run.h"
#include "embed/c/value.h"
#include "serialize/stream_state.h"
#include "vm/program/find_output.h"

using namespace pliant;
using namespace pliant::c;

namespace {

const Stream& to_read(const pliant_stream* handle) {
  required(handle, "stream")->occupancy.check_free();
  return handle->stream;
}

// A call that is not made in real time may take memory away from a prepared stream, or keep it from coming back.
void restock(const pliant_stream& handle) {
  if (handle.prepared) handle.prepared->state.stock.refill();
}

template <typename Change>
pliant_status change(pliant_stream* handle, const Change& apply) {
  return guarded([&] {
    const auto turn = required(handle, "stream")->occupancy.enter();
    apply(handle->stream);
    restock(*handle);
  });
}

// The same, with the promise of pliant_stream_prepare if the stream is prepared.
template <typename Change>
pliant_status change_in_real_time(pliant_stream* handle, const Change& apply) {
  return guarded([&] {
    const auto turn = required(handle, "stream")->occupancy.enter();
    if (!handle->prepared) return apply(handle->stream);
    try {
      const ThreadBinding entered = handle->prepared->state.enter();
      apply(handle->stream);
    } catch (...) {
      restock(*handle);  // The error's message leaves with some of it.
      throw;
    }
  });
}

// Calls `run` with a context and the stream, which keeps its new state only if that returns.
template <typename RunOnce>
void advance(pliant_stream& handle, pliant_context* context, const RunOnce& run) {
  if (handle.prepared && context)
    throw Error(ErrorCode::usage, "a prepared stream runs in memory of its own, so `context` must be NULL");
  if (handle.prepared) context = &handle.prepared->context;
  if (!context) throw Error(ErrorCode::usage, "`context` must not be NULL, unless the stream is prepared");
  expect_same_model(*context, handle);
  Stream next = handle.stream.fork();  // Giving the outputs can still fail after the model has run.
  run(*context, next);
  handle.stream = std::move(next);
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
  return create(copy, "copy", [&] {
    if (!required(stream, "stream")->prepared) return pliant_stream{to_read(stream).fork()};
    const auto turn = stream->occupancy.enter();
    restock(*stream);
    return pliant_stream{stream->stream.fork()};
  });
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
  return change_in_real_time(stream, [&](Stream&) {
    advance(*stream, context, [&](pliant_context& used, Stream& next) {
      run_tensors(used, &next, {inputs, input_count, outputs, output_count}, buffers);
    });
  });
}

pliant_status pliant_stream_run_values(pliant_stream* stream, pliant_context* context,
                                       const pliant_value* const* inputs, size_t input_count, pliant_value** outputs,
                                       size_t output_count) {
  return change(stream, [&](Stream&) {
    if (stream->prepared)
      throw Error(ErrorCode::usage, "values are allocated, so a prepared stream runs only through pliant_stream_run");
    advance(*stream, context, [&](pliant_context& used, Stream& next) {
      run_values(used, &next, {inputs, input_count, outputs, output_count});
    });
  });
}

int64_t pliant_stream_delay(const pliant_stream* stream) { return stream ? stream->stream.delay() : 0; }

pliant_status pliant_stream_flush(pliant_stream* stream, pliant_context* context, const DLTensor* buffers,
                                  DLTensor* outputs, size_t output_count) {
  return change_in_real_time(stream, [&](Stream&) {
    advance(*stream, context, [&](pliant_context& used, Stream& next) {
      flush_tensors(used, next, {nullptr, 0, outputs, output_count}, buffers);
    });
  });
}

pliant_status pliant_stream_prepare(pliant_stream* stream, const DLTensor* longest, size_t input_count) {
  return change(stream, [&](const Stream& unchanged) {
    if (input_count > 0) required(longest, "longest");
    stream->prepared = std::make_unique<Prepared>(unchanged, std::span(longest, input_count));
  });
}

int64_t pliant_stream_late_allocations(const pliant_stream* stream) {
  return stream && stream->prepared ? stream->prepared->state.stock.shortfalls() : 0;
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
  return change_in_real_time(stream, [](Stream& changed) { changed.reset(); });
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
