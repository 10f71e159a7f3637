#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vm/context.h"

namespace pliant {

// The output `output` of one call is the input `input` of the next.
struct StateNames {
  std::string output;
  std::string input;
};

// Calls a model again and again, and carries its state from each call to the next. It holds no Context, so it costs
// little more than its state. One thread at a time may change a stream; its forks are independent.
//
// State tensors are never written, only replaced. serialize/stream_state.h saves and restores them.
class Stream {
 public:
  // The state is the pairs that the executable records, followed by `pairs`. Throws a usage error if there are none,
  // if a name is unknown or repeated, or if an output can never fit its input.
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

  // Sets the state of the input called `name` to a copy of `value`, now and after each reset. Without that, it starts
  // as the input's default, or empty if it is optional or a sequence, or else as zeros: see vm/stream_zeros.h.
  void start_from(std::string_view name, const Datum& value);
  void reset() { state_ = first_state_; }
  Stream fork() const { return *this; }  // Copies no element.

  // One for each of pairs(), only to be read. None stands for a first state that was not given.
  const std::vector<Datum>& state() const { return state_; }
  // Throws an input error, and changes nothing, unless each fits its input. Nothing may write to them afterwards.
  void set_state(std::vector<Datum> state);

 private:
  struct Wiring;

  void check_state(size_t pair, const Datum& value) const;

  std::shared_ptr<const Wiring> wiring_;
  std::vector<Datum> first_state_;
  std::vector<Datum> state_;
};

}  // namespace pliant
