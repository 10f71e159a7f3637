#include "compiler/ir/narrow.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "vm/core/error.h"
#include "vm/core/half.h"

namespace pliant {
namespace {

constexpr int64_t kNone = -1;

// A sign bit, an exponent and a fraction, with subnormals. The codes have no sign, except that a format whose `nan` is
// the sign bit alone has no negative zero.
struct FloatFormat {
  DType type;
  int fraction_bits;
  int bias;
  int64_t largest;
  int64_t infinity;
  int64_t nan;

  int64_t sign() const { return int64_t{1} << (info(type).bits - 1); }
  bool has_negative_zero() const { return nan != sign(); }
};

constexpr FloatFormat kF32{DType::f32, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
constexpr FloatFormat kF64{DType::f64, 52, 1023, 0x7FEFFFFFFFFFFFFF, 0x7FF0000000000000, 0x7FF8000000000000};
constexpr FloatFormat kNarrowFloats[] = {
    {DType::f16, 10, 15, 0x7BFF, 0x7C00, 0x7E00}, {DType::bf16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0},
    {DType::f8e4m3fn, 3, 7, 0x7E, kNone, 0x7F},   {DType::f8e4m3fnuz, 3, 8, 0x7F, kNone, 0x80},
    {DType::f8e5m2, 2, 15, 0x7B, 0x7C, 0x7E},     {DType::f8e5m2fnuz, 2, 16, 0x7F, kNone, 0x80},
    {DType::f4e2m1, 1, 1, 0x7, kNone, kNone},
};

// An f8e8m0 is 2 ^ (code - kPowerBias).
constexpr int kPowerBias = 127;
constexpr int64_t kPowerNan = 0xFF;

const FloatFormat& format_of(DType type) {
  const auto* format = std::ranges::find(kNarrowFloats, type, &FloatFormat::type);
  ensure(format != std::end(kNarrowFloats), "a narrow float has a format");
  return *format;
}

Expr code_of(const Expr& x) { return cast(bitcast(x, storage_type(x.type())), DType::i32); }
Expr from_code(const Expr& code, DType type) { return bitcast(cast(code, storage_type(type)), type); }
Expr i32(int64_t value) { return constant_bits(DType::i32, value); }

Expr widen_float(const Expr& code, const FloatFormat& format) {
  const int added = kF32.fraction_bits - format.fraction_bits;
  if (format.bias == kF32.bias) return bitcast(code << added, DType::f32);

  const Expr magnitude = code & (format.sign() - 1);
  const Expr normal = (magnitude << added) + ((kF32.bias - format.bias) << kF32.fraction_bits);
  const Expr subnormal = cast(magnitude, DType::f32) * std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
  Expr bits = select(magnitude < (1 << format.fraction_bits), bitcast(subnormal, DType::i32), normal);
  if (format.nan != kNone)
    bits = select(format.has_negative_zero() ? magnitude > format.largest : equal(code, format.nan), kF32.nan, bits);
  if (format.infinity != kNone) bits = select(equal(magnitude, format.infinity), kF32.infinity, bits);
  return bitcast(bits | ((code & format.sign()) << (32 - info(format.type).bits)), DType::f32);
}

Expr widen_power(const Expr& code) {
  const Expr smallest = i32(1 << (kF32.fraction_bits - 1));  // A subnormal f32.
  return bitcast(select(equal(code, kPowerNan), kF32.nan, max(code << kF32.fraction_bits, smallest)), DType::f32);
}

// `x` as a float that rounds to a narrow one as `x` itself would.
Expr as_float(const Expr& x) {
  if (is_float(x.type())) return cast(x, x.type());
  if (size_of(x.type()) < 8) return cast(x, size_of(x.type()) < 4 ? DType::f32 : DType::f64);
  // Where an f64 has no room for the low bits, one bit above them remembers that they were not all 0.
  constexpr int64_t kLowBits = (1 << 11) - 1;
  const Expr whole = cast(x, x.type()), rounded = cast(whole, DType::f64);
  const Expr sticky = (whole | ((whole & kLowBits) + kLowBits)) & ~kLowBits;
  return select(abs(rounded) < 0x1p53, rounded, cast(sticky, DType::f64));
}

// The code of the nearest value to |x|, which is past `largest` if it overflows. `magnitude` is the bits of |x|.
Expr rounded_code(const Expr& magnitude, const FloatFormat& from, const FloatFormat& to) {
  const int dropped = from.fraction_bits - to.fraction_bits;
  const int64_t rebias = int64_t{from.bias - to.bias} << from.fraction_bits;
  const int64_t below_half = (int64_t{1} << (dropped - 1)) - 1;
  Expr normal = (magnitude + (below_half - rebias) + ((magnitude >> dropped) & 1)) >> dropped;
  if (rebias == 0) return normal;

  // The last bit of `anchor` is worth one subnormal step, so adding to it rounds to those steps.
  const Expr anchor = constant(from.type, std::ldexp(1.0, 1 - to.bias + dropped));
  const DType bits = magnitude.type();
  const Expr subnormal = bitcast(bitcast(magnitude, from.type) + anchor, bits) - bitcast(anchor, bits);
  return select(magnitude < rebias + (int64_t{1} << from.fraction_bits), subnormal, normal);
}

Expr narrow_float(const Expr& x, const FloatFormat& to, bool saturate) {
  const FloatFormat& from = x.type() == DType::f64 ? kF64 : kF32;
  const Expr bits = bitcast(x, x.type() == DType::f64 ? DType::i64 : DType::i32);
  const Expr magnitude = bits & highest(bits.type());

  // What overflows has the code after `largest`: infinity, or NaN in a format without one.
  const bool saturates = to.nan == kNone || (saturate && info(to.type).bits == 8);
  const Expr finite = min(rounded_code(magnitude, from, to), saturates ? to.largest : to.largest + 1);
  const Expr code = select(magnitude > from.infinity, to.nan == kNone ? to.sign() : to.nan, cast(finite, DType::i32));
  const Expr is_negative = to.has_negative_zero() ? bits < 0 : (bits < 0) & not_equal(code, 0);
  return from_code(select(is_negative, code | to.sign(), code), to.type);
}

}  // namespace

Expr from_half(const Expr& bits) {
  if (bits->operation == Operation::constant)
    return constant_bits(DType::f32, std::bit_cast<uint32_t>(half::to_float(static_cast<uint16_t>(bits->bits))));
  return Expr({.operation = Operation::from_half, .type = DType::f32, .operands = {bits}});
}

Expr to_half(const Expr& x) {
  if (x->operation == Operation::constant)
    return constant_bits(DType::u16, half::from_float(std::bit_cast<float>(static_cast<uint32_t>(x->bits))));
  return Expr({.operation = Operation::to_half, .type = DType::u16, .operands = {x}});
}

DType wide_type(DType narrow) {
  if (is_float(narrow)) return DType::f32;
  return is_signed(narrow) ? DType::i8 : DType::u8;
}

Expr widen(const Expr& narrow) {
  const DType type = narrow.type();
  if (type == DType::f8e8m0) return widen_power(code_of(narrow));
  if (type == DType::f16) return from_half(bitcast(narrow, DType::u16));
  if (is_float(type)) return widen_float(code_of(narrow), format_of(type));
  const int unused = 8 - info(type).bits;
  return (bitcast(narrow, wide_type(type)) << unused) >> unused;
}

Expr narrow(const Expr& x, DType type, bool saturate) {
  if (type == DType::f8e8m0) return narrow_to_power(x, PowerRounding::up, saturate);
  if (is_float(type)) {
    const Expr real = as_float(x);
    if (type == DType::f16 && real.type() == DType::f32) return bitcast(to_half(real), type);
    return narrow_float(real, format_of(type), saturate);
  }
  const Expr whole = is_float(x.type()) ? cast(round(x), DType::i32) : x;
  return bitcast(cast(whole, DType::u8) & ((1 << info(type).bits) - 1), type);
}

Expr narrow_to_power(const Expr& x, PowerRounding rounding, bool saturate) {
  // As an f64, no value in range is subnormal.
  const Expr size = abs(cast(as_float(x), DType::f64));
  const Expr held = clamp(size, std::ldexp(1.0, -kPowerBias), std::ldexp(1.0, kPowerBias));
  constexpr int64_t kStep = int64_t{1} << kF64.fraction_bits;
  int64_t increment = 0;
  if (rounding != PowerRounding::down) increment = rounding == PowerRounding::up ? kStep - 1 : kStep / 2;
  const Expr code = ((bitcast(held, DType::i64) + increment) >> kF64.fraction_bits) - (kF64.bias - kPowerBias);
  return from_code(select(not_equal(size, saturate ? size : held), kPowerNan, code), DType::f8e8m0);
}

}  // namespace pliant
