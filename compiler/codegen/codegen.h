#pragma once

#include <span>

#include "vm/program/kernel.h"

namespace pliant {

// Gives each described kernel the machine code that it lacks for the code_target of each of `targets`, and keeps its
// code in order. The portable target needs none. The bytes depend only on the description and the target. This thread
// calls `poll` between kernels, which may throw to stop the work.
void generate_code(std::span<Kernel> kernels, std::span<const Target> targets, void (*poll)() = nullptr);

}  // namespace pliant
