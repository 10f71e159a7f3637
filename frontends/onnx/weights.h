#pragma once

#include <set>
#include <string>

#include "frontends/onnx/tensor_reader.h"

namespace pliant::onnx_import {

// Of the tensors, floating-point attributes and constants that the nodes use, in the order that they do. Names, the
// order of initializers, how tensors are stored and the compiler's options play no part. Saved states depend on the
// result, so it must never change.
uint64_t weights_digest(const onnx::ModelProto& model, TensorReader& tensors);

// The `location` of every tensor that lies in another file.
std::set<std::string> external_locations(const onnx::ModelProto& model);

}  // namespace pliant::onnx_import
