#pragma once

#include "compiler/stateful/stream_plan.h"
#include "compiler/stateful/stream_state.h"

namespace pliant::stateful {

// Turns the model for a whole signal into one for a chunk, as `plan` says. Gives the position of the input that tells
// of the signal's end, if the model needs one.
std::optional<uint32_t> rewrite_for_chunks(Module& module, Timeline& time, const StreamPlan& plan, StreamState& state);

}  // namespace pliant::stateful
