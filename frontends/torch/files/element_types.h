#pragma once

#include <string>

#include "vm/core/dtype.h"

// PyTorch has three ways to name an element type. A type that Pliant lacks is an error.
namespace pliant::torch_import {

struct ScalarType {
  DType dtype = DType::f32;  // Of each part, if it is complex.
  bool is_complex = false;

  friend bool operator==(const ScalarType&, const ScalarType&) = default;
};
std::string format_as(const ScalarType& type);

// The numbers of c10::ScalarType, which TorchScript and the operators use.
ScalarType scalar_type(int64_t code);
DType dtype_of_code(int64_t code);  // Refuses a complex type.
bool is_complex_code(int64_t code);
int64_t code_of(DType dtype, bool is_complex = false);

ScalarType type_in_export(int64_t number);
// As in a pickle: "FloatStorage".
std::optional<ScalarType> type_of_storage(std::string_view name);

}  // namespace pliant::torch_import
