#pragma once

#include <atomic>

#include "server/core/clock.h"
#include "session/batch.h"

namespace pliant::server {

// A run that waits for a worker. Exactly one of `end` and `fail` is called, on any thread, and neither throws.
class Job : public Batch::Item {
 public:
  virtual ~Job() = default;

  // Its run has ended, well or not. `company` counts the runs that ended in the same step, with this one.
  virtual void end(size_t company) = 0;
  // It has not run, or not to its end.
  virtual void fail(const std::exception_ptr& cause) = 0;

  // Throws if it is cancelled, or past its deadline.
  void expect_wanted(Clock::time_point now) const {
    if (is_cancelled) throw Error(ErrorCode::cancelled, "the request was cancelled");
    if (now >= deadline) throw Error(ErrorCode::timeout, "the request's time ran out before it could run (--timeout)");
  }

  Runner* runner = nullptr;
  uint64_t priority = 0;  // The lowest is the most urgent.
  Clock::time_point deadline, queued_at, started_at;
  std::atomic<bool> is_cancelled = false;
};

}  // namespace pliant::server
