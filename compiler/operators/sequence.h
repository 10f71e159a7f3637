#pragma once

#include "compiler/builder/builder.h"

// Between tensors and sequences. Each takes time in proportion to the elements that it moves.
namespace pliant {

// The slices along `axis`, without that axis.
Value unstack(Builder& b, Value x, int64_t axis);
// Parts of `size`, but for a smaller last one.
Value split_into_chunks(Builder& b, Value x, int64_t axis, const Dim& size);
// Parts whose `sizes` add up to the axis.
Value split_by_sizes(Builder& b, Value x, int64_t axis, Value sizes);

// These need at least one item. Their result is unranked if the items are.
Value stack_sequence(Builder& b, Value list, int64_t axis);
Value concat_sequence(Builder& b, Value list, int64_t axis);

// Builder::loop, for scans whose rank may be unknown too. Where such a loop never runs, they are empty vectors.
Values loop_with_any_scans(Builder& b, const Dim& trips, const Values& initial, const Builder::LoopBody& body,
                           std::vector<Type>* settled);

// The size on `axis` of a value that a loop has carried, if all its trips run and each adds as much.
std::optional<Dim> size_after_loop(const Module& module, Value result, int64_t axis);

// A sequence for each result of `body`, which is given one item of each sequence in `operands`, and the tensors whole.
Values map_sequences(Builder& b, const Values& operands, const std::function<Values(const Values&)>& body);

}  // namespace pliant
