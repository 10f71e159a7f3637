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
  bool is_complex = false;

  ScalarType type() const { return {dtype, is_complex}; }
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
    {DType::f32, 9, 10, "ComplexFloatStorage", true},
    {DType::f64, 10, 11, "ComplexDoubleStorage", true},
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

ScalarType numbered(int64_t number, int64_t ElementType::* numbering) {
  const ElementType* type = std::ranges::find(kTypes, number, numbering);
  if (type == std::end(kTypes))
    throw Error(ErrorCode::unsupported, "element type {} is not supported, as complex32 and quantized types are not",
                number);
  return type->type();
}

}  // namespace

std::string format_as(const ScalarType& type) {
  return type.is_complex ? fmt::format("complex{}", 16 * size_of(type.dtype)) : fmt::format("{}", type.dtype);
}

ScalarType scalar_type(int64_t code) { return numbered(code, &ElementType::code); }
ScalarType type_in_export(int64_t number) { return numbered(number, &ElementType::in_export); }

DType dtype_of_code(int64_t code) {
  const ScalarType type = scalar_type(code);
  if (type.is_complex) throw Error(ErrorCode::unsupported, "{} is not supported here", type);
  return type.dtype;
}

bool is_complex_code(int64_t code) {
  const ElementType* type = std::ranges::find(kTypes, code, &ElementType::code);
  return type != std::end(kTypes) && type->is_complex;
}

int64_t code_of(DType dtype, bool is_complex) {
  const ScalarType wanted{dtype, is_complex};
  const ElementType* type = std::ranges::find(kTypes, wanted, &ElementType::type);
  if (type == std::end(kTypes)) throw Error(ErrorCode::usage, "PyTorch has no tensors of {}", wanted);
  return type->code;
}

std::optional<ScalarType> type_of_storage(std::string_view name) {
  const ElementType* type = std::ranges::find(kTypes, name, &ElementType::storage);
  return type == std::end(kTypes) ? std::nullopt : std::optional(type->type());
}

}  // namespace pliant::torch_import
