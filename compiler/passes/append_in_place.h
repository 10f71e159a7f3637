#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// Gives a buffer that starts with the result of `concat`, from one that starts with its first operand. `b` is at the
// end of `region`.
Value append_to_buffer(Builder& b, Region& region, Value buffer, const Node& concat);

}  // namespace pliant
