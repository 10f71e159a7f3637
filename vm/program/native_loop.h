#pragma once

#include <cstdint>
#include <string_view>

#include "vm/program/kernel.h"

// A loop as machine code is a kernel of this name. It does what the bytecode after its `native` instruction would. Its
// arguments are the frame's registers, and its state is a LoopHost. It returns 0 unless it has failed
// or paused.
namespace pliant {

inline constexpr std::string_view kLoopKernel = "loop";
inline bool is_loop(const Kernel& kernel) { return kernel.name == kLoopKernel; }

// The loop has stopped between two trips, and goes on if it is called again.
inline constexpr int32_t kLoopPaused = 2;

// What a loop leaves to the interpreter. No exception can pass through generated code, so these return 1 instead.
struct LoopHost {
  // Runs the one instruction at `position`, on the frame's registers.
  int32_t (*step)(LoopHost* host, int64_t position);
  // To a loop that can pause, this may also return kLoopPaused, which asks it to.
  int32_t (*poll)(LoopHost* host, int64_t can_pause);
};

}  // namespace pliant
