#include "vm/core/dtype.h"

#include <array>

namespace pliant {
namespace {

constexpr auto kByNumber = [] {
  std::array<const DTypeInfo*, 256> table{};
  for (const DTypeInfo& entry : kDTypes) table[static_cast<size_t>(entry.dtype)] = &entry;
  return table;
}();

}  // namespace

const DTypeInfo& info(DType dtype) { return *kByNumber[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_numbered(int64_t number) {
  if (number < 0 || number >= std::ssize(kByNumber) || !kByNumber[number]) return std::nullopt;
  return kByNumber[number]->dtype;
}

std::optional<DType> dtype_named(std::string_view name) {
  for (const DTypeInfo& entry : kDTypes)
    if (entry.name == name) return entry.dtype;
  return std::nullopt;
}

DType storage_type(DType dtype) {
  if (dtype == DType::string) return DType::i64;
  if (is_narrow(dtype)) return size_of(dtype) == 2 ? DType::u16 : DType::u8;
  return dtype;
}

}  // namespace pliant
