#pragma once

#include "compiler/stateful/stream_plan.h"
#include "compiler/stateful/stream_state.h"

namespace pliant::stateful {

// Where in the signal a call is. The model gets a counter of frames, and an input that tells of the signal's end, only
// if something turns out to depend on them.
class StreamClock {
 public:
  // The frames that a call computes.
  struct Span {
    Dim start, count;

    Dim end() const { return start + count; }
  };

  StreamClock(Module& module, const Timeline& time);

  Dim inputs_after() const { return symbol_of(counter_) + time_.input_size(); }
  Dim ends() const { return both(symbol_of(ending_), less_equal(1, inputs_after())); }
  // A formula of the whole signal, had it ended with this chunk.
  Dim so_far(const Dim& formula) const;
  Span span_of(Builder& b, const Frames& frames);

  // Defines the symbols that the finished model uses. Gives the position of the input for the signal's end, if any.
  std::optional<uint32_t> add_ports(StreamState& state);

 private:
  Value placeholder(Range range);
  Dim in_register(Builder& b, const Dim& formula);
  bool is_used(Value symbol) const;

  Module& module_;
  const Timeline& time_;
  Region& body_;
  Value counter_, ending_;
  std::unordered_map<Dim, Dim> registers_;
};

}  // namespace pliant::stateful
