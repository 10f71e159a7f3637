#pragma once

#include "compiler/builder/builder.h"

namespace pliant::torch_import {

// A tensor as both formats save it: a strided part of a storage. Strides and the offset count elements.
struct StoredTensor {
  std::shared_ptr<const std::string> storage;
  DType dtype = DType::f32;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

// Checks that it lies within its storage.
Value to_constant(Builder& b, const StoredTensor& stored);

}  // namespace pliant::torch_import
