#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "ops/matrix/tiles/product_update.h"

// GCC would otherwise undo the turns that independent vectors take.
#ifndef __clang__
#pragma GCC optimize("no-tree-ter")
#endif

// The files that use these templates are compiled for different CPUs. `Isa` is private to each, so that the linker
// never takes one file's code for another's. It has kLanes, `fma` for each width up to that, and `widen_halves`.
namespace pliant::matrix {

template <int kLanes>
using Floats = std::conditional_t<kLanes == 1, float, typename VectorOf<float, kLanes * sizeof(float)>::Type>;

template <typename Isa, int kWidth = Isa::kLanes>
struct Lanes {
  static constexpr int kCount = kWidth;
  using Vector = Floats<kCount>;
  using Four = Lanes<Isa, 4>;
  using Narrower = Lanes<Isa, (kCount > 4 ? kCount / 2 : 1)>;

  [[gnu::always_inline]] static Vector load(const float* from) {
    Vector x;
    std::memcpy(&x, from, sizeof(x));
    return x;
  }
  [[gnu::always_inline]] static void store(float* to, Vector x) { std::memcpy(to, &x, sizeof(x)); }
  [[gnu::always_inline]] static Vector splat(float x) { return x - Vector{}; }
  [[gnu::always_inline]] static Vector fma(Vector a, Vector b, Vector c) { return Isa::fma(a, b, c); }
  [[gnu::always_inline]] static Vector scaled_plus(float a, Vector b, Vector c) { return Isa::fma(splat(a), b, c); }

  // Combines the halves of `x` until four lanes are left.
  template <typename Combine>
  [[gnu::always_inline]] static Floats<4> folded(Vector x, Combine combine) {
    if constexpr (kCount == 4) {
      return x;
    } else {
      return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
        return Narrower::folded(
            combine(__builtin_shufflevector(x, x, kLane...), __builtin_shufflevector(x, x, (kLane + kCount / 2)...)),
            combine);
      }(std::make_integer_sequence<int, kCount / 2>());
    }
  }

  template <typename Combine>
  [[gnu::always_inline]] static float reduced(Vector x, Combine combine) {
    Floats<4> four = folded(x, combine);
    four = combine(four, __builtin_shufflevector(four, four, 2, 3, 0, 1));
    return combine(four, __builtin_shufflevector(four, four, 1, 0, 3, 2))[0];
  }
};

// The sum of each vector's lanes.
template <typename L>
[[gnu::always_inline]] inline Floats<4> totals_of_four(const typename L::Vector* x) {
  constexpr auto add = [](auto a, auto b) { return a + b; };
  constexpr auto pairs = [](Floats<4> a, Floats<4> b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pairs(pairs(L::folded(x[0], add), L::folded(x[1], add)), pairs(L::folded(x[2], add), L::folded(x[3], add)));
}

// Covers `count` columns with calls of tile<L, kVectors>(column). The last vector may repeat some of them.
template <typename L, int kVectors, typename Tile>
[[gnu::always_inline]] inline void cover_columns(int64_t count, const Tile& tile, int64_t column = 0) {
  for (; column + kVectors * L::kCount <= count; column += kVectors * L::kCount)
    tile.template operator()<L, kVectors>(column);
  if constexpr (kVectors > 1) {
    if (column < count) cover_columns<L, kVectors / 2>(count, tile, column);
  } else if constexpr (L::kCount > 1) {
    if (count < L::kCount) return cover_columns<typename L::Narrower, 1>(count, tile);
    if (column < count) tile.template operator()<L, 1>(count - L::kCount);
  }
}

// Calls visit<count>(), for a count from 1 to kMost.
template <int kMost, typename Visit>
[[gnu::always_inline]] inline void with_count(int64_t count, const Visit& visit) {
  if (count == kMost) return visit.template operator()<kMost>();
  if constexpr (kMost > 1) with_count<kMost - 1>(count, visit);
}

}  // namespace pliant::matrix
