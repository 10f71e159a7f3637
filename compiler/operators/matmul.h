#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// numpy's matmul, for any number type, plus `addend` broadcast to the result if it is given.
Value matmul(Builder& b, Value left, Value right, Value addend = {}, Rows rounding = Rows::exact);

// The same for u8 times i8, both of two or more axes, with exact i32 sums.
Value byte_matmul(Builder& b, Value left, Value right);

}  // namespace pliant
