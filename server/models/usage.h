#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "server/core/clock.h"

namespace pliant::server {

// What the statistics report of one version of a model. Threads share it.
class Usage {
 public:
  // A request's time, from its arrival.
  struct Phases {
    Clock::duration input{}, queue{}, run{}, output{};
  };
  struct Sum {
    int64_t requests = 0;
    Phases time;
  };
  struct Totals {
    std::map<size_t, Sum> successes;  // By the number of requests that ended together.
    int64_t items = 0;                // A request counts as the size of its batch axis.
    int64_t failures = 0;
    Clock::duration failure_time{};
    std::optional<Clock::time_point> latest;
  };

  void count_success(const Phases& time, size_t company, int64_t items, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    Sum& sum = totals_.successes[company];
    ++sum.requests;
    sum.time = {sum.time.input + time.input, sum.time.queue + time.queue, sum.time.run + time.run,
                sum.time.output + time.output};
    totals_.items += items;
    totals_.latest = now;
  }

  void count_failure(Clock::duration time, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    ++totals_.failures;
    totals_.failure_time += time;
    totals_.latest = now;
  }

  Totals totals() const {
    const std::scoped_lock lock(mutex_);
    return totals_;
  }

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace pliant::server
