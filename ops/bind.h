#pragma once

#include <memory>
#include <span>

#include "vm/platform/target.h"
#include "vm/run/executable.h"

namespace pliant {

// Looks up named kernels, and gives each described one the best machine code that both `cpu` and the host run, or
// else the evaluator. `kernels` are verified, and must outlive the result. Throws for an unknown name or a wrong
// argument count.
BoundKernels bind_kernels(std::span<const Kernel> kernels, Target cpu);

std::shared_ptr<const Executable> make_executable(Program program, Target cpu = active_target(),
                                                  const HostFunctions& functions = {});

}  // namespace pliant
