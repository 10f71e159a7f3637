#pragma once

#include <vector>

#include "vm/real_time/obstacles.h"

namespace pliant {

// One for each of the executable's kernels.
std::vector<KernelHabits> kernel_habits(const Executable& executable);

// Assembles every routine that those kernels would otherwise assemble at first use, whatever their sizes.
void assemble_all_routines(const Executable& executable);

}  // namespace pliant
