#pragma once

#include "compiler/builder/builder.h"

// Tensors whose elements follow from their position.
namespace pliant {

// start, start + step, ... up to `limit`, which is left out. The three have one type, and load no index.
Value arithmetic_range(Builder& b, const Expr& start, const Expr& limit, const Expr& step);
// Ones on the diagonal that is `offset` columns to the right of the main one.
Value eye(Builder& b, const Dim& rows, const Dim& columns, const Dim& offset, DType dtype);

enum class Triangle : uint8_t { lower, upper };

// The matrices of `x` with zeros outside a triangle, whose edge is `offset` columns to the right of the diagonal.
Value triangle(Builder& b, Value x, Triangle kept, const Dim& offset);
// A new `axis` of size `depth`, which is `on` at each of `indices` and `off` elsewhere.
Value one_hot(Builder& b, Value indices, const Dim& depth, int64_t axis, const Expr& off, const Expr& on);

}  // namespace pliant
