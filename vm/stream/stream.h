#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vm/program/state_pairs.h"
#include "vm/run/context.h"
#include "vm/stream/stream_zeros.h"

namespace pliant {

// Calls a model again and again, and carries its state from each call to the next. It holds no Context, so it costs
// little more than its state. One thread at a time may change a stream; its forks are independent.
//
// State is never changed, only replaced or appended to. serialize/stream_state.h saves and restores it.
class Stream {
 public:
  // Its pairs are those of state_pairs. Throws as that does, and a usage error if there are none.
  explicit Stream(std::shared_ptr<const Executable> executable, std::span<const StateNames> pairs = {});

  const std::shared_ptr<const Executable>& executable() const;
  // The model's inputs and outputs that are not state, in the model's order.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  // Positions among the executable's own outputs and inputs.
  const std::vector<StatePair>& pairs() const;

  // As Context::run, with inputs() and outputs(). `context` must be for executable(). A failure leaves the state as
  // it was.
  std::vector<Datum> run(Context& context, std::span<const Datum> inputs, const RunOptions& options = {});

  // `run` or `finish` in steps, for a caller that runs the model itself: it gives the model the arguments and options
  // of `begin`, and its results to `confirm` and then to `commit`. Only that changes the stream.
  struct Call {
    std::vector<Datum> arguments;
    RunOptions options;
    StreamZeros zeros;
    bool ends;
  };
  Call begin(std::span<const Datum> inputs, const RunOptions& options, bool ends);
  void confirm(const Call& call, std::span<const Datum> results) const;
  std::vector<Datum> commit(const Call& call, std::vector<Datum> results);

  // Ends the signal, and resets the stream for a new one. For each of outputs(), it gives the frames that were held
  // back, which may be none, or the whole signal's value if the output has no time axis. An output is None if it has no
  // time axis and the stream has not run since it was reset, or if the model was not compiled with `stateful`.
  std::vector<Datum> flush(Context& context, const RunOptions& options = {});
  // `run` and `flush` in one call, with their frames joined.
  std::vector<Datum> finish(Context& context, std::span<const Datum> inputs, const RunOptions& options = {});
  // The largest number of input frames by which an output lags.
  int64_t delay() const;

  // Sets the state of the input called `name` to a copy of `value`, now and after each reset. Without that, it starts
  // as the input's default, or empty if it is optional or a sequence, or else as zeros: see vm/stream/stream_zeros.h.
  void start_from(std::string_view name, const Datum& value);
  void reset() { set_state(first_state_); }
  Stream fork() const { return *this; }  // Copies no element.

  // One for each of pairs(), only to be read. None stands for a first state that was not given.
  std::vector<Datum> state() const;
  int64_t held_bytes() const;  // With the room that caches have to spare.
  // Throws an input error, and changes nothing, unless each fits its input. Nothing may write to them afterwards.
  void set_state(std::vector<Datum> state, std::vector<Datum> kept_for_flush = {});
  // The last call's inputs if the signal's end matters to the model, or else its outputs, all without their frames.
  const std::vector<Datum>& kept_for_flush() const { return kept_; }

 private:
  struct Wiring;
  struct Filling;

  std::vector<Datum> call(Context& context, std::span<const Datum> inputs, const RunOptions& options, bool ends);
  Datum part(size_t pair) const;
  void check_state(size_t pair, const Datum& value) const;

  std::shared_ptr<const Wiring> wiring_;
  std::vector<Datum> first_state_;
  std::vector<Datum> state_;
  std::vector<Datum> kept_;
  std::shared_ptr<Filling> filling_;  // Only while `state_` holds the buffers of caches, and not just their content.
};

}  // namespace pliant
