#pragma once

#include <cstdint>
#include <string_view>

#include "vm/program/kernel.h"

// A loop as machine code is a kernel of this name. It does what the bytecode after its `native` instruction would. Its
// arguments are the frame's registers, and its state is a LoopHost. It returns 0 unless it has failed.
namespace pliant {

inline constexpr std::string_view kLoopKernel = "loop";
inline bool is_loop(const Kernel& kernel) { return kernel.name == kLoopKernel; }

// What a loop leaves to the interpreter. No exception can pass through generated code, so these return 1 instead.
struct LoopHost {
  // Runs the one instruction at `position`, on the frame's registers.
  int32_t (*step)(LoopHost* host, int64_t position);
  int32_t (*poll)(LoopHost* host, int64_t unused);
};

}  // namespace pliant
