#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <string_view>

#include "vm/core/dtype.h"
#include "vm/core/error.h"

namespace pliant::server {

struct Datatype {
  DType dtype;
  std::string_view name;
};

// The protocol's element types. BF16 is Triton's addition.
inline constexpr Datatype kDatatypes[] = {
    {DType::boolean, "BOOL"}, {DType::u8, "UINT8"},     {DType::u16, "UINT16"}, {DType::u32, "UINT32"},
    {DType::u64, "UINT64"},   {DType::i8, "INT8"},      {DType::i16, "INT16"},  {DType::i32, "INT32"},
    {DType::i64, "INT64"},    {DType::f16, "FP16"},     {DType::bf16, "BF16"},  {DType::f32, "FP32"},
    {DType::f64, "FP64"},     {DType::string, "BYTES"},
};

// Empty if the protocol has no such type.
inline std::string_view datatype_of(DType dtype) {
  const Datatype* found = std::ranges::find(kDatatypes, dtype, &Datatype::dtype);
  return found == std::end(kDatatypes) ? "" : found->name;
}

inline DType dtype_of(std::string_view datatype) {
  const Datatype* found = std::ranges::find(kDatatypes, datatype, &Datatype::name);
  if (found != std::end(kDatatypes)) return found->dtype;
  throw Error(ErrorCode::input, "\"datatype\": expected one of {}, found {:.100?}",
              fmt::join(kDatatypes | std::views::transform(&Datatype::name), ", "), datatype);
}

}  // namespace pliant::server
