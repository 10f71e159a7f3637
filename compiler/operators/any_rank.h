#pragma once

#include "compiler/builder/builder.h"

// Tensors whose rank is known only at run time.
namespace pliant {

// Where nothing narrows a rank down, code is built for those up to this one.
inline constexpr int64_t kHighestUnknownRank = 8;

// Builds `use` once for each of `candidates`, in branches on `count`. The last serves whatever the others do not.
Values for_each_count(Builder& b, const Dim& count, RankSet candidates, const std::function<Values(int64_t)>& use);

// The ranks that for_each_rank builds for. There is at least one.
RankSet served_ranks(Value x, int64_t highest = kMaxRank);
// Builds `use` once for each rank up to `highest` that `x` may have, and gives it `x` with that rank.
Values for_each_rank(Builder& b, Value x, const std::function<Values(Value ranked)>& use, int64_t highest = kMaxRank);

// Broadcasts the operands together, as vectors of one length, and gives what `compute` makes of those the common shape.
// It builds `compute` once, however many ranks the operands may have.
Value broadcast_any_ranks(Builder& b, const Values& operands, const std::function<Value(const Values&)>& compute);

}  // namespace pliant
