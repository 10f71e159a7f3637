#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "vm/program/kernel.h"

namespace pliant {

// A kernel that the runtime provides. A name, once released, keeps its arguments and its meaning.
struct LibraryKernel {
  std::string_view name;
  uint32_t argument_count;
  KernelFunction function;  // Its `state` points to the Isa to use.
};

// Each file in ops/library/ and ops/matrix/ lists its kernels through one of these, and ops/library.cpp lists them.
using KernelFamily = std::vector<LibraryKernel> (*)();

// Null if there is none.
const LibraryKernel* find_library_kernel(std::string_view name);

}  // namespace pliant
