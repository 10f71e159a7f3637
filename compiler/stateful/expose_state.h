#pragma once

#include "compiler/stateful/stream_state.h"
#include "vm/program/state_pairs.h"

namespace pliant {

struct ExposedState {
  std::vector<StatePair> pairs;
  std::vector<stateful::StreamState::Part> parts;  // For the first pairs.
  std::optional<Timing> timing;
};

// Turns a model for a whole signal into one for its chunks, with an optional input and an output for each piece of the
// state that this takes. Throws an unsupported error, with the node and the reason, unless it can prove that the chunks
// then give the whole's result. `named` are the pairs that the user adds. It runs before the other passes.
ExposedState expose_state(Module& module, std::span<const StateNames> named);

}  // namespace pliant
