#pragma once

#include <memory>
#include <span>

#include "ops/isa.h"
#include "vm/run/executable.h"

namespace pliant {

// Looks up named kernels, and gives each described one its best machine code up to `isa`, or else the evaluator.
// `kernels` are verified, and must outlive the result. Throws for an unknown name or a wrong argument count.
BoundKernels bind_kernels(std::span<const Kernel> kernels, Isa isa);

std::shared_ptr<const Executable> make_executable(Program program, Isa isa = active_isa(),
                                                  const HostFunctions& functions = {});

}  // namespace pliant
