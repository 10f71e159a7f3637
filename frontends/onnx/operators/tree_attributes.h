#pragma once

#include "compiler/operators/forest.h"
#include "frontends/onnx/operator.h"

// The two ways in which ai.onnx.ml writes trees. Every number in the result has been checked against its range.
namespace pliant::onnx_import {

// For TreeEnsemble, whose splits and leaves are numbered apart.
Forest read_numbered_forest(OnnxNode& node);

struct NamedForest {
  Forest forest;
  std::vector<int64_t> tree_of_leaf;
};
// For the older operators, which name a node by its tree and its id. Their votes are in the attributes PREFIX_*.
NamedForest read_named_forest(OnnxNode& node, const std::string& prefix, int64_t target_count);

// The floats in the attribute `name`, or in NAME_as_tensor.
std::vector<double> read_floats_or_tensor(OnnxNode& node, const std::string& name);

// Throws unless `number` is from 0 to `limit` - 1.
int64_t checked_below(int64_t number, int64_t limit, std::string_view what);

}  // namespace pliant::onnx_import
