#pragma once

#include <pliant.h>

#include "vm/error.h"
#include "vm/tensor.h"

namespace pliant::c {

inline pliant_tensor view_of(const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  if (!tensor) return {.dtype = PLIANT_NONE};
  return {static_cast<pliant_dtype>(tensor->dtype()), static_cast<int32_t>(tensor->rank()), tensor->shape().data(),
          tensor->data()};
}

inline DType number_type(pliant_dtype number) {
  const std::optional<DType> dtype = dtype_numbered(number);
  if (!dtype) throw Error(ErrorCode::input, "{} is not the number of an element type", number);
  if (*dtype == DType::string) throw Error(ErrorCode::unsupported, "the C API takes no strings");
  return *dtype;
}

inline std::span<const int64_t> shape_of(int32_t rank, const int64_t* shape) {
  if (rank < 0) throw Error(ErrorCode::input, "rank {} is negative", rank);
  if (rank > 0 && !shape) throw Error(ErrorCode::usage, "`shape` must not be NULL");
  return {shape, static_cast<size_t>(rank)};
}

}  // namespace pliant::c
