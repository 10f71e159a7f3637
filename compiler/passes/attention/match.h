#pragma once

#include <unordered_set>

#include "compiler/passes/attention/softmax.h"
#include "compiler/passes/users.h"

namespace pliant::attention {

// Two matmuls, where all that is computed from the first goes to the second and nowhere else.
struct Chain {
  static std::optional<Chain> from(const Node& node, const Users& users);

  Matmul first, second;
  std::unordered_set<const Node*> between;
};

// The numbers of the indices in a Match, after the three of the batch.
enum IndexNumber : uint8_t { kQuery = matrix::kAttentionBatchAxes, kKey, kWithinKey, kWithinValue };

// A chain as attention, in terms of one set of indices.
struct Match {
  Dims extents, indices;
  std::vector<size_t> digits;  // For each batch axis of the second matmul, how many of the batch indices run along it.
  Expr query, key, value;
  Softmax softmax;  // Its score has loads of the first matmul, which stand for query times key.
};

std::optional<Match> match(DimTable& table, const Chain& chain);

}  // namespace pliant::attention
