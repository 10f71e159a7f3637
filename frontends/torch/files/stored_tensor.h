#pragma once

#include "compiler/builder/builder.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import {

// A tensor as both formats save it: a strided part of a storage. Strides and the offset count elements.
struct StoredTensor {
  std::shared_ptr<const std::string> storage;
  ScalarType type;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

// Checks that it lies within its storage. A complex tensor gives its pairs.
Value to_constant(Builder& b, const StoredTensor& stored);

}  // namespace pliant::torch_import
