#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "vm/platform/thread_binding.h"
#include "vm/run/memory_stock.h"

namespace pliant {

struct KernelHost;

// All that runs and kernels keep for the thread that calls them. They must have no thread_local of their own.
struct ThreadState {
  struct Space {
    std::unique_ptr<std::byte[]> memory;
    int64_t size = -1;
  };

  const KernelHost* host = nullptr;  // Null while a kernel is called outside any run.
  Space scratch[3];                  // See ops/matrix/scratch.h.
  const void* last_read_forwards = nullptr;
  std::shared_ptr<void> evaluator;
  uint64_t random_bits = 0;
  int64_t seeded_at_fork_depth = -1;
};

// What a prepared stream brings to whichever thread runs it, in place of the heap and of that thread's own state.
struct RealTimeState {
  // In force on this thread for as long as the result lives.
  [[nodiscard]] ThreadBinding enter() { return ThreadBinding(this); }
  static RealTimeState* current() { return static_cast<RealTimeState*>(ThreadBinding::current()); }

  MemoryStock stock;
  ThreadState thread;
};

ThreadState& thread_state();

}  // namespace pliant
