#pragma once

#include <array>

#include "ops/matrix/block_kernel.h"

namespace pliant::matrix {

using BatchIndex = std::array<int64_t, kAttentionBatchAxes>;

// The queries that attention takes together: some of one head, or all of a few heads that share their keys. A head is
// a position along the last batch axis.
struct QueryBlock {
  Span heads, queries;

  int64_t rows() const { return heads.size() * queries.size(); }
};

inline constexpr int64_t kMostBlockQueries = 4 * kMaxTileRows;

// The keys that a block of queries has to meet. The others get scores of at most `ceiling`, provided that their
// products with the queries are at most `bound`.
struct VisibleKeys {
  Span keys;
  float ceiling, bound;
};

// Products are taken to be below the first of these. A mask that only subtracts a large number needs the second, which
// has to be checked.
inline constexpr float kAnyProduct = 1e30F, kModestProduct = 4096;

// Finds what the mask hides at the ends, by giving products of its own choice to `scoring`, which has its batch but for
// the head. That must never give a larger product a lower score. The visible keys start at a multiple of 16.
VisibleKeys find_visible_keys(BlockKernel& scoring, const QueryBlock& block, int64_t keys);

}  // namespace pliant::matrix
