#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "vm/core/error.h"
#include "vm/run/boundary.h"
#include "vm/run/context.h"
#include "vm/run/kernel_host.h"
#include "vm/run/memory.h"
#include "vm/run/thread_pool.h"

namespace pliant {

inline constexpr size_t kMaxCallDepth = 1'000'000;

// Runs bytecode. Frames and their planned memory are kept for the next run.
class Interpreter {
 public:
  Interpreter(const Executable& executable, ThreadPool* pool, Memory& memory, Boundary& boundary);

  // Where the caller puts the model's arguments.
  std::span<Datum> arguments();
  // The time limit then counts from the next run's start, and goes on through any run after it.
  void restart_clock() { has_polled_ = false; }
  void start(const RunOptions& options, Pauses pauses);
  // As Context::proceed. After the run's end, also if it fails, no object is held.
  const Pause* proceed(const Resumption& resumption, std::vector<Datum>& outputs);
  void release_objects();
  // Gives back planned memory, and says whether there was any.
  bool release_blocks();

 private:
  struct Frame {
    Memory::Claim claim;
    const Function* function = nullptr;
    std::vector<Slot> registers;
    std::vector<Datum> objects;
    std::vector<Block> blocks;
    const uint32_t* results = nullptr;      // During a call from this frame: the `call` instruction's last field.
    const uint32_t* import_call = nullptr;  // And its first, if it is a `call_import`.
  };
  struct KernelCall {
    uint32_t kernel, site;
    int64_t range, cost;
    const Slot* arguments;
    const Stop* stop = &kNeverStop;
  };

  // Runs the current frame from `pc` until the model returns or pauses. An instruction that runs `alone` must be no
  // jump and no call.
  std::vector<Datum> execute(const uint32_t* pc, bool alone = false);
  bool pauses_to_share(const KernelCall& call, const uint32_t* fields);
  void pause_at(const uint32_t* next);
  bool loop_has_calls_to_share(const uint32_t* fields);
  bool run_native(uint32_t kernel, uint32_t site, Slot* registers);  // False if the loop has paused.
  Frame& prepare_frame(size_t depth, uint32_t function);
  // Gives the frame of a linked function, ready to run; or calls a host function, and gives null.
  Frame* call_import(Frame& caller, const uint32_t* fields);
  void finish_import(Frame& caller);
  void return_from_import(Frame& caller, Frame& callee, std::span<const uint32_t> returned);
  Error within_import(const Error& error, const uint32_t* fields) const;
  void launch(const KernelCall& call);
  int32_t launch_on_pool(const BoundKernel& kernel, const KernelCall& call);
  void launch_watched(const KernelCall& call);
  void launch_stoppably(KernelCall call);
  // Gives the call's place in the profile, if it gets one.
  std::optional<size_t> begin_profiled(const KernelCall& call) const;
  void end_profiled(std::optional<size_t> place) const;
  bool can_be_stopped() const { return options_.timeout || options_.cancel || options_.heartbeat; }
  void poll();
  std::string source_of(uint32_t site, size_t position) const;
  [[noreturn]] void report_kernel_failure(const KernelCall& call) const;
  [[noreturn]] void report_failed_check(const uint32_t* fields, const Slot* registers) const;

  const Executable& executable_;
  const BoundKernel* kernels_;
  ThreadPool* pool_;
  std::optional<ThreadPool::Engagement> engagement_;  // From a run's first split call to its end.
  Memory& memory_;
  Boundary& boundary_;
  KernelHost host_{executable_, memory_};
  std::vector<std::unique_ptr<Frame>> frames_;
  size_t depth_ = 0;
  Memory::Claim longest_list_{memory_};  // Its entries; the items count as tensors.
  std::vector<Datum> in_transit_;        // To or from an import.
  struct {
    int64_t range = 0, parts = 0, calls_left = 0;
  } last_split_;  // Of the last fused kernel that was worth splitting by itself.
  RunOptions options_;
  Pauses pauses_ = Pauses::never;
  Pause pause_;  // It has no place while bytecode runs.
  uint32_t paused_site_ = 0;
  std::vector<Slot> paused_arguments_;
  std::vector<std::optional<bool>> loops_with_calls_to_share_;  // By kernel.
  int64_t steps_to_poll_ = 0, steps_per_poll_ = 0;              // Kernels, jumps and calls.
  bool has_polled_ = false;  // Since restart_clock. If not, the times below are stale.
  std::chrono::steady_clock::time_point first_poll_, last_poll_, last_heartbeat_;
};

}  // namespace pliant
