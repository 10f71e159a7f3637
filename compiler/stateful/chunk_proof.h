#pragma once

#include "compiler/stateful/stream_plan.h"
#include "vm/program/program.h"

namespace pliant::stateful {

// Proves that the model can be computed a chunk at a time, and says how. Throws an unsupported error that names the
// first node that stands in the way.
StreamPlan prove_chunks_equal_whole(Module& module, Timeline& time, std::span<const StatePair> named);

}  // namespace pliant::stateful
