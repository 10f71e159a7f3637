#pragma once

#include <span>

#include "vm/program/program.h"

namespace pliant {

using KernelProgress = void (*)(size_t done, size_t total);

// Gives each described kernel the machine code that it lacks for the code_target of each of `targets`, and keeps its
// code in order. The portable target needs none. The bytes depend only on the description and the target. This thread
// calls `report` between kernels, which may throw to stop the work.
void generate_code(std::span<Kernel> kernels, std::span<const Target> targets, KernelProgress report = nullptr);
// The same for all of a program's kernels, and for its native loops.
void generate_code(Program& program, std::span<const Target> targets, KernelProgress report = nullptr);

}  // namespace pliant
