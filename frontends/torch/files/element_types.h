#pragma once

#include "vm/core/dtype.h"

// PyTorch has three ways to name an element type. A type that Pliant lacks is an error.
namespace pliant::torch_import {

// The numbers of c10::ScalarType, which TorchScript and the operators use.
DType dtype_of_code(int64_t code);
int64_t code_of(DType dtype);

DType dtype_in_export(int64_t number);
// As in a pickle: "FloatStorage".
std::optional<DType> dtype_of_storage(std::string_view name);

}  // namespace pliant::torch_import
