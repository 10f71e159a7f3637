#include "session/elements.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace pliant {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

uint64_t bits_at(const Tensor& tensor, int64_t index) {
  const int64_t size = size_of(tensor.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(tensor.data()) + index * size, size);
  return bits;
}

int64_t extend_sign(uint64_t bits, DType dtype) {
  const int unused = 64 - info(dtype).bits;
  return static_cast<int64_t>(bits << unused) >> unused;
}

// A sign, an exponent and a mantissa. With `ieee`, the highest exponent means infinity or NaN.
double small_float(uint64_t bits, int exponent_bits, int mantissa_bits, int bias, bool ieee = false) {
  const int top_exponent = (1 << exponent_bits) - 1;
  const int mantissa = static_cast<int>(bits) & ((1 << mantissa_bits) - 1);
  const int exponent = static_cast<int>(bits >> mantissa_bits) & top_exponent;
  const double sign = (bits >> (exponent_bits + mantissa_bits)) != 0 ? -1 : 1;
  if (ieee && exponent == top_exponent) return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : kNan;
  if (exponent == 0) return sign * std::ldexp(mantissa, 1 - bias - mantissa_bits);
  return sign * std::ldexp(mantissa + (1 << mantissa_bits), exponent - bias - mantissa_bits);
}

}  // namespace

double number_at(const Tensor& tensor, int64_t index) {
  const uint64_t bits = bits_at(tensor, index);
  switch (tensor.dtype()) {
    case DType::f64: return std::bit_cast<double>(bits);
    case DType::f32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::f16: return small_float(bits, 5, 10, 15, /*ieee=*/true);
    case DType::bf16: return small_float(bits, 8, 7, 127, /*ieee=*/true);
    case DType::f8e5m2: return small_float(bits, 5, 2, 15, /*ieee=*/true);
    case DType::f8e4m3fn: return (bits & 0x7F) == 0x7F ? kNan : small_float(bits, 4, 3, 7);
    case DType::f8e4m3fnuz: return bits == 0x80 ? kNan : small_float(bits, 4, 3, 8);
    case DType::f8e5m2fnuz: return bits == 0x80 ? kNan : small_float(bits, 5, 2, 16);
    case DType::f4e2m1: return small_float(bits, 2, 1, 1);
    case DType::f8e8m0: return bits == 0xFF ? kNan : std::ldexp(1.0, static_cast<int>(bits) - 127);
    case DType::boolean: return bits != 0;
    default:
      return is_signed(tensor.dtype()) ? static_cast<double>(extend_sign(bits, tensor.dtype()))
                                       : static_cast<double>(bits);
  }
}

long double exact_number_at(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::i64) return static_cast<int64_t>(bits_at(tensor, index));
  if (tensor.dtype() == DType::u64) return bits_at(tensor, index);
  return number_at(tensor, index);
}

std::string text_at(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return fmt::format("{:?}", tensor.elements<std::string>()[index]);
  if (dtype == DType::boolean) return fmt::to_string(bits_at(tensor, index) != 0);
  if (is_signed(dtype)) return fmt::to_string(extend_sign(bits_at(tensor, index), dtype));
  if (is_unsigned(dtype)) return fmt::to_string(bits_at(tensor, index));
  const double value = number_at(tensor, index);
  return dtype == DType::f64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

}  // namespace pliant
