#pragma once

#include "serialize/files.h"
#include "vm/core/tensor.h"

// Tensors as the binary tensor extension has them: little-endian and dense, and a string after its 4-byte length.
namespace pliant::server {

// Borrows the bytes if they are aligned. Throws an input error unless they are exactly such a tensor.
Tensor tensor_from_binary(DType dtype, std::span<const int64_t> shape, const SharedBytes& bytes);

SharedBytes tensor_to_binary(const Tensor& tensor);

}  // namespace pliant::server
