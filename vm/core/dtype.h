#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace pliant {

// number (permanent, and the same as ONNX's), identifier, name, family, bits, numpy or ml_dtypes name.
// Types under 8 bits take one byte per element, in its low bits with the rest zero, as ml_dtypes has them.
#define PLIANT_DTYPES(X)                                          \
  X(1, f32, "f32", floating, 32, "float32")                       \
  X(2, u8, "u8", unsigned_integer, 8, "uint8")                    \
  X(3, i8, "i8", signed_integer, 8, "int8")                       \
  X(4, u16, "u16", unsigned_integer, 16, "uint16")                \
  X(5, i16, "i16", signed_integer, 16, "int16")                   \
  X(6, i32, "i32", signed_integer, 32, "int32")                   \
  X(7, i64, "i64", signed_integer, 64, "int64")                   \
  X(8, string, "string", text, 64, "object")                      \
  X(9, boolean, "bool", logical, 8, "bool")                       \
  X(10, f16, "f16", floating, 16, "float16")                      \
  X(11, f64, "f64", floating, 64, "float64")                      \
  X(12, u32, "u32", unsigned_integer, 32, "uint32")               \
  X(13, u64, "u64", unsigned_integer, 64, "uint64")               \
  X(16, bf16, "bf16", floating, 16, "bfloat16")                   \
  X(17, f8e4m3fn, "f8e4m3fn", floating, 8, "float8_e4m3fn")       \
  X(18, f8e4m3fnuz, "f8e4m3fnuz", floating, 8, "float8_e4m3fnuz") \
  X(19, f8e5m2, "f8e5m2", floating, 8, "float8_e5m2")             \
  X(20, f8e5m2fnuz, "f8e5m2fnuz", floating, 8, "float8_e5m2fnuz") \
  X(21, u4, "u4", unsigned_integer, 4, "uint4")                   \
  X(22, i4, "i4", signed_integer, 4, "int4")                      \
  X(23, f4e2m1, "f4e2m1", floating, 4, "float4_e2m1fn")           \
  X(24, f8e8m0, "f8e8m0", floating, 8, "float8_e8m0fnu")          \
  X(25, u2, "u2", unsigned_integer, 2, "uint2")                   \
  X(26, i2, "i2", signed_integer, 2, "int2")

enum class DType : uint8_t {
#define X(number, id, ...) id = (number),
  PLIANT_DTYPES(X)
#undef X
};

enum class DTypeFamily : uint8_t { floating, signed_integer, unsigned_integer, logical, text };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeFamily family;
  int bits;
  std::string_view numpy_name;
};

inline constexpr DTypeInfo kDTypes[] = {
#define X(number, id, name, family, bits, numpy_name) {DType::id, name, DTypeFamily::family, bits, numpy_name},
    PLIANT_DTYPES(X)
#undef X
};

const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_numbered(int64_t number);
std::optional<DType> dtype_named(std::string_view name);
inline std::string_view format_as(DType dtype) { return info(dtype).name; }

inline int64_t size_of(DType dtype) { return (info(dtype).bits + 7) / 8; }
inline bool is_float(DType dtype) { return info(dtype).family == DTypeFamily::floating; }
inline bool is_signed(DType dtype) { return info(dtype).family == DTypeFamily::signed_integer; }
inline bool is_unsigned(DType dtype) { return info(dtype).family == DTypeFamily::unsigned_integer; }
inline bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

// Narrow types are storage only: floats under 32 bits and integers under 8. Kernels see their bits.
inline bool is_narrow(DType dtype) { return info(dtype).bits < (is_float(dtype) ? 32 : 8); }

// The type that a kernel loads and stores: u8 or u16 for a narrow type, and an i64 handle for a string.
DType storage_type(DType dtype);

}  // namespace pliant
