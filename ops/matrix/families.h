#pragma once

#include "ops/library/library_kernel.h"
#include "ops/matrix/tiles/backend.h"

namespace pliant::matrix {

std::vector<LibraryKernel> convolve_kernels();
std::vector<LibraryKernel> matmul_kernels();
std::vector<LibraryKernel> pack_kernels();

// The `state` of these kernels is the Backend that suits the CPU.
const void* backend_for(Target cpu);
inline const Backend& backend_of(const void* state) { return *static_cast<const Backend*>(state); }

}  // namespace pliant::matrix
