#include "compiler/operators/any_rank.h"

#include <bit>

namespace pliant {

Values for_each_rank(Builder& b, Value x, const std::function<Values(Value)>& use, RankSet allowed) {
  const std::function<Values(RankSet)> among = [&](RankSet ranks) {
    const int64_t rank = std::countr_zero(ranks);
    const auto with_this_rank = [&] { return use(b.with_rank(x, rank)); };
    if (std::popcount(ranks) <= 1) return with_this_rank();
    return b.branch(equal(b.rank_of(x), rank), with_this_rank, [&] { return among(ranks & (ranks - 1)); });
  };
  return among((x.type().ranks & allowed) != 0 ? x.type().ranks & allowed : allowed);
}

}  // namespace pliant
