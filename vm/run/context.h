#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "vm/run/executable.h"

namespace pliant {

class ThreadPool;

struct ContextOptions {
  std::shared_ptr<ThreadPool> pool;     // Without one, kernels run on the calling thread.
  std::optional<int64_t> memory_limit;  // Bytes that a run may hold: planned memory, temporaries and outputs.
};

// The kernel calls of a run, in order.
struct Profile {
  struct Call {
    uint32_t kernel;
    uint32_t site;
    int64_t cost;  // The compiler's estimate of the arithmetic; for a matmul, its FLOPs.
    std::chrono::steady_clock::time_point start;
    std::chrono::duration<double> time;
  };
  // Later calls are only counted, so that a long run does not fill the memory.
  static constexpr size_t kMaxCalls = 1 << 22;

  std::vector<Call> calls;
  int64_t left_out = 0;
};

// A run looks at these before every long kernel, between the slices of a very long one, and after every few dozen short
// kernels, jumps and calls.
struct RunOptions {
  std::optional<std::chrono::duration<double>> timeout;
  const std::atomic<bool>* cancel = nullptr;
  Profile* profile = nullptr;
  void (*heartbeat)() = nullptr;  // Called about ten times a second, on the run's thread. It stops the run by throwing.
  bool lends_caches = false;  // Only for a Stream: the run may be given the buffers of CachePorts, and write to them.
};

// Where a run stops for its caller. `often` adds every place at which it polls, or in machine code the trip's end.
enum class Pauses : uint8_t { never, to_share, often };

struct Pause {
  const uint32_t* place = nullptr;  // In the bytecode, where the run will go on.
  int64_t held_bytes = 0;           // Its planned memory.
  // The call that it is about to make, and could share. Without a kernel there is none.
  const BoundKernel* kernel = nullptr;
  const Slot* arguments = nullptr;
  int64_t range = 0, cost = 0;
};

struct Resumption {
  bool call_is_made = false;
  std::chrono::steady_clock::duration waited{};  // Time that does not count against the run's limit.
};

// One thread's registers and memory for an executable. It stays usable after a failed run.
class Context {
 public:
  explicit Context(std::shared_ptr<const Executable> executable, ContextOptions options = {});
  ~Context();

  // `inputs` go by position, and are only read. None, or leaving off the last ones, takes an input's default or
  // leaves an optional empty. Each output owns its memory and shares it with nothing.
  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options = {});

  // The same in steps. `inputs` must last until the run has ended, and a paused run may be dropped with its context.
  void begin(std::span<const Datum> inputs, const RunOptions& options, Pauses pauses);
  // Goes on to the next pause, which lasts until the next call. At the end it gives null, and sets `outputs`.
  const Pause* proceed(const Resumption& resumption, std::vector<Datum>& outputs);

  // Frees the memory that is kept for the next run. trim_heap then returns it to the system.
  void release_memory();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Returns the free pages of the process's heap to the system, which malloc alone does only for the largest blocks.
void trim_heap();

}  // namespace pliant
