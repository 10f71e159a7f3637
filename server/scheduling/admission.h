#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "server/core/clock.h"
#include "server/core/options.h"

namespace pliant::server {

// Bounds the requests that the server holds, and lets them run in the order in which they became ready.
class Admission {
 public:
  using Hold = std::shared_ptr<const void>;  // Gives its place back when the last copy goes.

  Admission(int workers, const Limits& limits) : workers_(workers), limits_(limits) {}

  // A place for a request with a body of `bytes`, or at once a refusal.
  Hold enter(int64_t bytes);
  // One of the workers, or a refusal at `deadline`.
  Hold take_turn(Clock::time_point deadline);

  // Refuses all later requests, and waits for the others. Gives whether they were done by `deadline`.
  bool drain(Clock::time_point deadline);

  struct Load {
    int64_t held, running, waiting;
    bool is_draining;
  };
  Load load() const;

 private:
  struct Waiter {
    std::condition_variable woken;
    bool has_turn = false;
  };

  void leave(int64_t bytes);
  void pass_turn();

  const int64_t workers_;
  const Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<Waiter*> line_;
  int64_t held_ = 0;
  int64_t bytes_ = 0;
  int64_t running_ = 0;
  bool is_draining_ = false;
};

}  // namespace pliant::server
