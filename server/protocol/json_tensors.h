#pragma once

#include <string>

#include "vm/core/tensor.h"

// Tensors as JSON arrays. Both throw an input error for a value that the other side cannot hold.
namespace pliant::server {

struct FlatData;

Tensor tensor_from_json(DType dtype, std::span<const int64_t> shape, const FlatData& data);

// Appends one flat array. Each float has the fewest digits that read back as the same.
void tensor_to_json(const Tensor& tensor, std::string& text);

}  // namespace pliant::server
