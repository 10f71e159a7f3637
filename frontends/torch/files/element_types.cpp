#include "frontends/torch/files/element_types.h"

#include <algorithm>

#include "vm/core/error.h"

namespace pliant::torch_import {
namespace {

struct ElementType {
  DType dtype;
  int64_t code;
  int64_t in_export;
  std::string_view storage;
};

constexpr ElementType kTypes[] = {
    {DType::u8, 0, 1, "ByteStorage"},
    {DType::i8, 1, 2, "CharStorage"},
    {DType::i16, 2, 3, "ShortStorage"},
    {DType::i32, 3, 4, "IntStorage"},
    {DType::i64, 4, 5, "LongStorage"},
    {DType::f16, 5, 6, "HalfStorage"},
    {DType::f32, 6, 7, "FloatStorage"},
    {DType::f64, 7, 8, "DoubleStorage"},
    {DType::boolean, 11, 12, "BoolStorage"},
    {DType::bf16, 15, 13, "BFloat16Storage"},
    {DType::f8e5m2, 23, 30, "Float8_e5m2Storage"},
    {DType::f8e4m3fn, 24, 29, "Float8_e4m3fnStorage"},
    {DType::f8e5m2fnuz, 25, 32, "Float8_e5m2fnuzStorage"},
    {DType::f8e4m3fnuz, 26, 31, "Float8_e4m3fnuzStorage"},
    {DType::u16, 27, 28, "UInt16Storage"},
    {DType::u32, 28, 34, "UInt32Storage"},
    {DType::u64, 29, 35, "UInt64Storage"},
};

DType numbered(int64_t number, int64_t ElementType::* numbering) {
  const ElementType* type = std::ranges::find(kTypes, number, numbering);
  if (type == std::end(kTypes))
    throw Error(ErrorCode::unsupported, "element type {} is not supported, as no complex or quantized type is", number);
  return type->dtype;
}

}  // namespace

DType dtype_of_code(int64_t code) { return numbered(code, &ElementType::code); }
DType dtype_in_export(int64_t number) { return numbered(number, &ElementType::in_export); }

int64_t code_of(DType dtype) {
  const ElementType* type = std::ranges::find(kTypes, dtype, &ElementType::dtype);
  if (type == std::end(kTypes)) throw Error(ErrorCode::usage, "PyTorch has no tensors of {}", dtype);
  return type->code;
}

std::optional<DType> dtype_of_storage(std::string_view name) {
  const ElementType* type = std::ranges::find(kTypes, name, &ElementType::storage);
  return type == std::end(kTypes) ? std::nullopt : std::optional(type->dtype);
}

}  // namespace pliant::torch_import
