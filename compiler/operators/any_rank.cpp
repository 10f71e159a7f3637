#include "compiler/operators/any_rank.h"

#include <bit>

namespace pliant {

Values for_each_count(Builder& b, const Dim& count, RankSet candidates, const std::function<Values(int64_t)>& use) {
  // A rank that is too high for an operator fails only the runs that have it.
  const auto use_or_trap = [&](int64_t candidate) {
    try {
      return use(candidate);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::limit || std::popcount(candidates) <= 1) throw;
      throw Error(ErrorCode::model, "{}", error.what());
    }
  };
  const std::function<Values(RankSet)> among = [&](RankSet left) {
    const int64_t least = std::countr_zero(left);
    const auto with_least = [&] { return use_or_trap(least); };
    if (std::popcount(left) <= 1) return with_least();
    return b.branch(equal(count, least), with_least, [&] { return among(left & (left - 1)); });
  };
  return among(candidates);
}

Values for_each_rank(Builder& b, Value x, const std::function<Values(Value)>& use, RankSet allowed) {
  const RankSet ranks = (x.type().ranks & allowed) != 0 ? x.type().ranks & allowed : allowed;
  return for_each_count(b, b.rank_of(x), ranks, [&](int64_t rank) { return use(b.with_rank(x, rank)); });
}

}  // namespace pliant
