#pragma once

#include "compiler/builder/builder.h"

// Operators that rearrange or repeat a whole tensor.
namespace pliant {

// What a size of 0 in a requested shape stands for.
enum class ZeroSize : uint8_t { is_zero, copies_input };

// One size may be -1, for whatever is left.
Value reshape(Builder& b, Value x, const Dims& requested, ZeroSize zero = ZeroSize::is_zero);
// A matrix whose rows are the axes before `axis`, which may equal the rank.
Value flatten_at(Builder& b, Value x, int64_t axis);
Value squeeze(Builder& b, Value x, const Dims& axes);
// Drops every axis of size 1. If the sizes do not tell which those are, the result is unranked.
Value squeeze_all(Builder& b, Value x);
Value unsqueeze_axes(Builder& b, Value x, const Dims& axes);
// Broadcasts `x` and `shape` against each other.
Value expand(Builder& b, Value x, const Dims& shape);
Value tile(Builder& b, Value x, const Dims& repeats);
// A concatenation in which a part of length 0 may have any other sizes, as the result of a loop without trips does.
// A first part whose sizes are those of inputs or carried values must fit even then, so that it can grow in place.
Value concat_past_empty_parts(Builder& b, Values parts, int64_t axis);

// How a channel's number is made from its place in a block and its channel in the larger image.
enum class BlockOrder : uint8_t { block_first, channel_first };

Value depth_to_space(Builder& b, Value x, int64_t block, BlockOrder order);
Value space_to_depth(Builder& b, Value x, int64_t block, BlockOrder order);

}  // namespace pliant
