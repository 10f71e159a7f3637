#pragma once

#include "ops/library/library_kernel.h"
#include "ops/matrix/tiles/backends.h"

namespace pliant::matrix {

std::vector<LibraryKernel> attention_kernels();
std::vector<LibraryKernel> block_kernels();
std::vector<LibraryKernel> convolve_kernels();
std::vector<LibraryKernel> elimination_kernels();
std::vector<LibraryKernel> matmul_kernels();
std::vector<LibraryKernel> narrow_matmul_kernels();
std::vector<LibraryKernel> pack_kernels();

// kMatmul or kByteMatmul, as its `state`, a Backend, says.
int32_t matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop);
// kNarrowMatmul. Its `state` is the Backends.
int32_t narrow_matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop);

const Backends& backends_for(Target cpu);

// The `state` of most of these kernels is the Backend that suits their terms and the CPU.
inline const void* backend_for(Target cpu) { return &backends_for(cpu).floats; }
inline const void* byte_backend_for(Target cpu) { return &backends_for(cpu).bytes; }
inline const void* all_backends_for(Target cpu) { return &backends_for(cpu); }
inline const Backend& backend_of(const void* state) { return *static_cast<const Backend*>(state); }

}  // namespace pliant::matrix
