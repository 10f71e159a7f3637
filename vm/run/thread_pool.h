#pragma once

#include <atomic>
#include <cstdint>

#include "vm/platform/cpu_count.h"
#include "vm/program/kernel.h"

namespace pliant {

// Splits kernel calls over threads. Contexts on different threads may share one. The child of a fork starts threads of
// its own.
class ThreadPool {
 public:
  // `threads` counts the caller. Throws a usage error outside [1, kMaxThreads].
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Tells the workers, for as long as it lives, that more calls will come soon. Without one, they soon go to sleep.
  class Engagement {
   public:
    explicit Engagement(ThreadPool& pool);
    Engagement(const Engagement&) = delete;
    Engagement& operator=(const Engagement&) = delete;
    ~Engagement();

   private:
    std::atomic<int>& runs_;
  };

  int threads() const { return threads_; }

  // Runs `kernel` over [0, range), which is worth cutting into `max_parts` parts. Each thread is offered
  // the same even part every time, and those that finish early take over what others have not begun. If the pool is
  // busy, the caller does it all. Gives the status, or throws the exception, of the first part that failed.
  int32_t run(const BoundKernel& kernel, const Slot* arguments, int64_t range, int64_t max_parts,
              const Stop& stop = kNeverStop);

 private:
  struct State;
  State& state_of_this_process();

  int threads_;
  std::atomic<State*> state_;
};

}  // namespace pliant
