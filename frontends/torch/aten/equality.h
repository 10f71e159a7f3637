#pragma once

#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// Python's `==`, which may throw Undecided.
Dim are_equal(Context& context, const Object& a, const Object& b);
// A vector of bools: whether each item of the list equals `wanted`.
Value find_equal_items(Context& context, const Object& list, const Object& wanted);

}  // namespace pliant::torch_import
