#pragma once

#include <cstdint>
#include <vector>

namespace pliant {

// Decision trees, with their splits and then their leaves in one numbering. Trees may share nodes.
struct Forest {
  enum class Test : uint8_t { less_equal, less, greater_equal, greater, equal, not_equal, member };
  struct Split {
    int64_t feature = 0;
    Test test = Test::less_equal;
    bool nan_passes = false;  // NaN passes `not_equal` anyway.
    double value = 0;
    int64_t if_true = 0;
    int64_t if_false = 0;
    std::vector<double> members;  // In place of `value`, for `member`.
  };
  struct Vote {
    int64_t leaf = 0;  // Counted from 0.
    int64_t target = 0;
    double weight = 0;
  };

  std::vector<int64_t> roots;
  std::vector<Split> splits;
  int64_t leaf_count = 0;
  std::vector<Vote> votes;
  int64_t target_count = 0;
};

// An equal forest in which no two subtrees are alike, each split comes after those below it, the votes are in the order
// of their leaves and targets, and each test is an order or `member`. Throws a model error for a cycle.
Forest with_shared_subtrees(Forest forest);

}  // namespace pliant
