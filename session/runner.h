#pragma once

#include "vm/platform/guarded.h"
#include "vm/stream/stream.h"

namespace pliant {

// One executable with its pool of contexts, which has one for each run that has been going at the same moment. Threads
// share it.
class Runner {
 public:
  using Clock = std::chrono::steady_clock;

  Runner(std::shared_ptr<const Executable> executable, ContextOptions options)
      : executable_(std::move(executable)), options_(std::move(options)) {}

  const std::shared_ptr<const Executable>& executable() const { return executable_; }

  // As Context::run, or as Stream::run if there is a `stream`.
  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options = {}, Stream* stream = nullptr);
  // As Stream::finish and Stream::flush.
  std::vector<Datum> finish(Stream& stream, std::span<const Datum> inputs, const RunOptions& options = {});
  std::vector<Datum> flush(Stream& stream, const RunOptions& options = {});

  // For a caller that runs the model itself, as a Batch does.
  std::unique_ptr<Context> take_context();
  void give_back(std::unique_ptr<Context> context) { idle_.lock()->push_back({std::move(context)}); }
  ThreadPool* pool() const { return options_.pool.get(); }

  // Frees the contexts that no run is using. trim_heap then returns their memory to the system.
  void free_contexts();
  // Frees those that no run has used since a call of this found them idle, `patience` ago or more. Gives whether there
  // were any.
  bool free_idle_contexts(Clock::duration patience);

 private:
  struct Idle {
    std::unique_ptr<Context> context;
    std::optional<Clock::time_point> since;  // Not set by runs, to which reading the clock would add.
  };

  template <typename Work>
  std::vector<Datum> in_context(const Work& work);

  std::shared_ptr<const Executable> executable_;
  ContextOptions options_;
  Guarded<std::vector<Idle>> idle_;  // The one that was used last is last, and is the next to be used.
};

}  // namespace pliant
