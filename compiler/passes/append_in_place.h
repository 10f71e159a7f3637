#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// Whether the view is the first part of its operand along `axis`.
bool is_prefix(Module& module, const Node& view, int64_t axis);

// Gives a buffer that starts with the result of `concat`, from one that starts with its first operand. `b` is at the
// end of `region`.
Value append_to_buffer(Builder& b, Region& region, Value buffer, const Node& concat);

}  // namespace pliant
