#pragma once

#include "vm/platform/target.h"

namespace pliant::x64 {

// The bits of Target::features. Numbers are permanent. Extensions that no CPU has apart share a bit.
enum Feature : uint64_t {
  sse4 = 1U << 0,  // With all else of x86-64-v2.
  bmi = 1U << 1,   // BMI1, BMI2, LZCNT and MOVBE.
  avx2 = 1U << 2,
  fma = 1U << 3,
  f16c = 1U << 4,
  avx512 = 1U << 5,  // F, BW, CD, DQ and VL.
  avx_vnni = 1U << 6,
  avx_vnni_int8 = 1U << 7,
  avx512_vnni = 1U << 8,
  avx512_bf16 = 1U << 9,
  avx512_fp16 = 1U << 10,
  amx_int8 = 1U << 11,  // Linux also wants a process to ask, with arch_prctl, before it first uses a tile.
  amx_bf16 = 1U << 12,
};

inline constexpr Target kAvx2{Architecture::x86_64, sse4 | bmi | avx2 | fma | f16c};  // x86-64-v3
inline constexpr Target kAvx512{Architecture::x86_64, kAvx2.features | avx512};       // x86-64-v4

// Asks the CPU.
Target detect();

}  // namespace pliant::x64
