#include "compiler/operators/any_rank.h"

#include <algorithm>
#include <bit>

#include "compiler/operators/basic.h"

namespace pliant {
namespace {

RankSet ranks_up_to(int64_t highest) { return (2U << highest) - 1; }
int64_t highest_of(RankSet ranks) { return std::bit_width(ranks) - 1; }

// The elements of a tensor in order, and its sizes after enough ones to make a given rank.
struct Flattened {
  Value elements;
  Value sizes;
};

Flattened flattened(Builder& b, Value x, int64_t rank) {
  const Values parts = for_each_rank(b, x, [&](Value ranked) {
    return Values{b.reshape(ranked, {product(ranked.shape())}),
                  b.vector(joined(Dims(rank - ranked.rank(), 1), ranked.shape()))};
  });
  return {parts[0], parts[1]};
}

// The `count` elements that `x` has when it is broadcast to `sizes`.
Value stretched(Builder& b, const Flattened& x, Value sizes, const Dim& count) {
  const auto same = [&] { return Values{narrow_axis(b, x.elements, 0, 0, count)}; };
  const auto repeated = [&] {
    return Values{b.map({count}, [&](const Dims& i) {
      Expr rest = i[0], position = Dim(0), stride = Dim(1);
      for (int64_t axis = sizes.dim(0).constant_term(); axis-- > 0; rest = rest / sizes[{axis}]) {
        position = position + min(rem(rest, sizes[{axis}]), x.sizes[{axis}] - 1) * stride;
        stride = stride * x.sizes[{axis}];
      }
      return x.elements.at({position});
    })};
  };
  return narrow_axis(b, b.branch(equal(x.elements.dim(0), count), same, repeated)[0], 0, 0, count);
}

}  // namespace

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

RankSet served_ranks(Value x, int64_t highest) {
  const RankSet possible = x.type().ranks;
  if (possible == kAnyRank) highest = std::min(highest, kHighestUnknownRank);
  return possible & ranks_up_to(std::max<int64_t>(highest, std::countr_zero(possible)));
}

Values for_each_rank(Builder& b, Value x, const std::function<Values(Value)>& use, int64_t highest) {
  const Dim rank = b.rank_of(x);
  const RankSet ranks = served_ranks(x, highest);
  if (ranks != x.type().ranks)
    b.require(less_equal(rank, highest_of(ranks)),
              "expected a rank of at most {} where the model leaves it open, found {}", {highest_of(ranks), rank});
  return for_each_count(b, rank, ranks, [&](int64_t known) { return use(b.with_rank(x, known)); });
}

Value broadcast_any_ranks(Builder& b, const Values& operands, const std::function<Value(const Values&)>& compute) {
  RankSet ranks = 0, too_low = 0;
  Dim rank = 0;
  for (const Value x : operands) {
    rank = max(rank, b.rank_of(x));
    ranks |= served_ranks(x);
    too_low |= ranks_up_to(std::countr_zero(served_ranks(x))) >> 1U;
  }
  const int64_t highest = highest_of(ranks);
  std::vector<Flattened> flat;
  Value sizes = b.vector(Dims(highest, 1));
  for (const Value x : operands) {
    const Dims so_far = b.elements(sizes), own = b.elements(flat.emplace_back(flattened(b, x, highest)).sizes);
    for (int64_t axis = 0; axis < highest; ++axis)
      b.require(either(equal(so_far[axis], own[axis]), either(equal(so_far[axis], 1), equal(own[axis], 1))),
                "cannot broadcast the operands: on axis {} the sizes are {} and {}",
                {axis - highest, so_far[axis], own[axis]});
    sizes =
        elementwise(b, {sizes, flat.back().sizes}, [](const Exprs& e) { return select(equal(e[0], 1), e[1], e[0]); });
  }
  Dims shape = b.elements(sizes);
  for (Dim& size : shape) size = clamp(size, 0, kMaxElements);
  const Dim count = product(shape);

  Values vectors;
  for (const Flattened& x : flat) vectors.push_back(stretched(b, x, sizes, count));
  const Value result = compute(vectors);
  return for_each_count(b, rank, ranks & ~too_low, [&](int64_t known) {
    return Values{b.reshape(result, part_of(shape, highest - known, highest))};
  })[0];
}

}  // namespace pliant
