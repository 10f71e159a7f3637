#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// Decision trees, with their inner nodes and then their leaves in one numbering.
struct Forest {
  enum class Test : uint8_t { less_equal, less, greater_equal, greater, equal, not_equal, member };
  struct Split {
    int64_t feature = 0;
    Test test = Test::less_equal;
    std::vector<double> values;  // One, but for `member`.
    bool nan_passes = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };

  std::vector<int64_t> roots;
  std::vector<Split> splits;
  int64_t leaf_count = 0;
};

// i64 [rows, trees]: the leaf, counted from 0, that each row of `x` [rows, features] ends in.
Value find_leaves(Builder& b, const Forest& forest, Value x);

}  // namespace pliant
