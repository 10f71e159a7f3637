#pragma once

#include <unordered_set>

#include "compiler/ir/ir.h"

namespace pliant {

// Proves that the model may be fed in chunks along the input size `length`, provided that the loops which it returns
// resume from their last carried values. Each output is then either a chunk of the whole's, or what the whole would
// give had it ended with this chunk. Throws an unsupported error that names the first node that stands in the way.
std::unordered_set<const Node*> prove_chunks_equal_whole(Module& module, const Atom* length);

}  // namespace pliant
