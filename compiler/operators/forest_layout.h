#pragma once

#include "compiler/operators/forest.h"
#include "ops/library/forest_tables.h"

namespace pliant {

// What the kernels read.
struct ForestTables {
  std::vector<forest::Column> columns;
  std::vector<double> values;
  std::vector<forest::Node> nodes;
  std::vector<forest::Tree> trees;
  std::vector<double> votes;
  forest::Walk sizes{};  // All but the rows.
};

// `trees` is from with_shared_subtrees. `compares_f32` says that the features and the thresholds are all f32.
ForestTables lay_out_forest(const Forest& trees, bool compares_f32, bool takes_least);

}  // namespace pliant
