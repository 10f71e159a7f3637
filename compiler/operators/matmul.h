#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// numpy's matmul, for any number type, plus `addend` broadcast to the result if it is given.
Value matmul(Builder& b, Value left, Value right, Value addend = {});

}  // namespace pliant
