#pragma once

#include "compiler/ir/builder.h"

namespace pliant {

// Builds `use` once for each of `candidates`, in branches on `count`. The last serves whatever the others do not.
Values for_each_count(Builder& b, const Dim& count, RankSet candidates, const std::function<Values(int64_t)>& use);

// Builds `use` once for each rank that `x` may have, in branches on its rank, and gives it `x` with that rank.
Values for_each_rank(Builder& b, Value x, const std::function<Values(Value ranked)>& use, RankSet allowed = kAnyRank);

}  // namespace pliant
