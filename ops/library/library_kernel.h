#pragma once

#include <string_view>
#include <vector>

#include "vm/program/kernel.h"

namespace pliant {

// A kernel that the runtime provides. A name, once released, keeps its arguments and its meaning.
struct LibraryKernel {
  std::string_view name;
  uint32_t argument_count;
  KernelFunction function;
  // Chooses the function's `state`, which lives for ever. Null for a kernel that is the same on every CPU.
  const void* (*state_for)(Target cpu) = nullptr;
  bool is_random = false;     // Whether equal arguments may give other results.
  bool takes_kernel = false;  // Whether the arguments of a generated kernel, which it calls, follow its own.
  const Sharing* sharing = nullptr;
};

// Each file in ops/library/ and ops/matrix/ lists its kernels through one of these, and ops/registry.cpp lists them.
using KernelFamily = std::vector<LibraryKernel> (*)();

}  // namespace pliant
