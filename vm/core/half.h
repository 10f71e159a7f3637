#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

// The operations from_half and to_half on one number, for any CPU. A NaN becomes the quiet NaN of its sign.
namespace pliant::half {

inline constexpr uint32_t kSign = 0x8000, kInfinity = 0x7C00, kNan = 0x7E00, kSmallestNormal = 0x400;
inline constexpr int kDroppedBits = 13;                // Of an f32's fraction.
inline constexpr uint32_t kRebias = (127 - 15) << 23;  // From this exponent to an f32's.

inline float to_float(uint16_t bits) {
  const uint32_t magnitude = bits & ~kSign;
  float size = std::bit_cast<float>((magnitude << kDroppedBits) + kRebias);
  if (magnitude < kSmallestNormal) size = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= kInfinity) size = magnitude == kInfinity ? INFINITY : NAN;
  return (bits & kSign) != 0 ? -size : size;
}

inline uint16_t from_float(float value) {
  const float size = std::abs(value);
  const auto bits = std::bit_cast<uint32_t>(size);
  const uint32_t rounding = (1U << (kDroppedBits - 1)) - 1 + ((bits >> kDroppedBits) & 1);
  uint32_t code = std::min((bits - kRebias + rounding) >> kDroppedBits, kInfinity);
  // The last bit of 0.5 is worth one subnormal step, so adding to it rounds to those steps.
  if (size < 0x1p-14F) code = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  if (std::isnan(value)) code = kNan;
  return std::signbit(value) ? code | kSign : code;
}

}  // namespace pliant::half
