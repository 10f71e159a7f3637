#pragma once

#include "vm/platform/target.h"

namespace pliant::aarch64 {

// The bits of Target::features. Numbers are permanent.
enum Feature : uint64_t {
  neon = 1U << 0,
  dot_product = 1U << 1,
  i8mm = 1U << 2,
};

inline constexpr Target kNeon{Architecture::aarch64, neon};  // Armv8.0-A

// Asks the system.
Target detect();

}  // namespace pliant::aarch64
