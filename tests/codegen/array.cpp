#include "tests/codegen/array.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace pliant::testing {

Number lowest_of(DType type) { return is_float(type) ? -INFINITY : is_signed(type) ? -highest_of(type) - 1 : 0; }

Number highest_of(DType type) {
  if (is_float(type)) return INFINITY;
  return type == DType::boolean ? 1 : std::ldexp(1.0L, info(type).bits - (is_signed(type) ? 1 : 0)) - 1;
}

Array Array::of(DType type, int64_t size, const std::function<Number(int64_t)>& element) {
  Array array = blank(type, size);
  for (int64_t i = 0; i < size; ++i) array.set(i, element(i));
  return array;
}

Array Array::varied(DType type, int64_t size, int seed) {
  return of(type, size, [&](int64_t i) {
    int64_t mixed = (i * 37 + seed * 11) % 101;
    return type == DType::boolean ? mixed % 2 : mixed - 50;
  });
}

Array Array::blank(DType type, int64_t size) { return {type, std::vector<uint8_t>(size * size_of(type), 0x5a)}; }

Number Array::operator[](int64_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes.at(index * size_of(type)), size_of(type));
  if (type == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == DType::f64) return std::bit_cast<double>(bits);
  int unused = 64 - info(type).bits;
  return is_signed(type) ? Number(static_cast<int64_t>(bits << unused) >> unused) : Number(bits);
}

void Array::set(int64_t index, Number value) {
  uint64_t bits = type == DType::f32   ? std::bit_cast<uint32_t>(static_cast<float>(value))
                  : type == DType::f64 ? std::bit_cast<uint64_t>(static_cast<double>(value))
                                       : static_cast<uint64_t>(static_cast<__int128>(value));
  std::memcpy(&bytes.at(index * size_of(type)), &bits, size_of(type));
}

std::string difference(const Array& actual, const Array& expected) {
  if (actual.type != expected.type || actual.size() != expected.size()) return "the types or sizes differ";
  if (actual.bytes == expected.bytes) return "";
  for (int64_t i = 0; i < actual.size(); ++i) {
    Number found = actual[i];
    Number wanted = expected[i];
    bool same = std::isnan(wanted) ? std::isnan(found) : found == wanted && std::signbit(found) == std::signbit(wanted);
    if (!same) return fmt::format("{} element {} is {}, not {}", info(actual.type).name, i, found, wanted);
  }
  return "";
}

}  // namespace pliant::testing
