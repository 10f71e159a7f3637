#pragma once

#include "compiler/ir/builder.h"

namespace pliant {

// Numbers as decimal text, or text as numbers: one of `x` and `to` is a string. Text that is no number fails the run.
Value cast_strings(Builder& b, Value x, DType to);

}  // namespace pliant
