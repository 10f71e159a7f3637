#pragma once

#include "compiler/builder/builder.h"

// A sequence as two tensors, so that it can be an item of another: all its elements in one vector, and a table with a
// row for each item, which has where that starts and then its shape. `type` is that of the sequence.
namespace pliant::torch_import {

std::array<Value, 2> pack_sequence(Builder& b, Value sequence, const Type& type);
Value unpack_sequence(Builder& b, const std::array<Value, 2>& packed, const Type& type);

}  // namespace pliant::torch_import
