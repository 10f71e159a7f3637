#pragma once

#include <list>

#include "server/scheduling/job.h"

namespace pliant::server {

// The jobs that one thread is running. Those of one model and one priority share a batch, which is called a lane.
class Worker {
 public:
  // `running` counts the jobs of all workers.
  Worker(size_t batch_limit, std::atomic<int64_t>& running) : batch_limit_(batch_limit), running_(running) {}

  bool is_idle() const { return lanes_.empty(); }
  bool has_room_for(const Job& job) const;
  // Adds it to its lane, and runs it to its first pause.
  void start(const std::shared_ptr<Job>& job);
  // Takes a short step in the lane whose turn it is.
  void step();

 private:
  struct Lane {
    explicit Lane(const Job& job) : runner(job.runner), priority(job.priority), batch(*runner, Batch::Order::fair) {}
    bool suits(const Job& job) const { return job.runner == runner && job.priority == priority; }

    Runner* runner;
    uint64_t priority;
    Clock::duration charge{};                // The time that it has had. The lane with the least is next.
    std::vector<std::shared_ptr<Job>> jobs;  // They keep the runner and the items alive, so the batch must go first.
    Batch batch;
  };
  using Lanes = std::list<Lane>;

  void advance(Lanes::iterator lane);

  size_t batch_limit_;
  std::atomic<int64_t>& running_;
  Lanes lanes_;
  std::vector<std::shared_ptr<Job>> ended_;  // Kept only for its capacity.
};

}  // namespace pliant::server
