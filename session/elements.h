#pragma once

#include <string>

#include "vm/core/tensor.h"

// Single elements of tensors, of every type.
namespace pliant {

// The value of a number or a bool, which is exact but for integers past 2^53.
double number_at(const Tensor& tensor, int64_t index);

// The same, exact for those too.
long double exact_number_at(const Tensor& tensor, int64_t index);

// The value in full, as text.
std::string text_at(const Tensor& tensor, int64_t index);

}  // namespace pliant
