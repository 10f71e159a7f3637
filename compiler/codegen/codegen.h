#pragma once

#include <span>

#include "vm/program/kernel.h"

namespace pliant {

// What a saved executable has code for.
inline constexpr Isa kAllTargets[] = {Isa::avx2, Isa::avx512};

// Gives each described kernel machine code for those of `targets` that it has none for, in the order of Isa.
// Isa::portable needs none. The bytes depend only on the description and the target. This thread calls `poll`
// between kernels, which may throw to stop the work.
void generate_code(std::span<Kernel> kernels, std::span<const Isa> targets, void (*poll)() = nullptr);

}  // namespace pliant
