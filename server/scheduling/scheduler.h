#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "server/scheduling/worker.h"

namespace pliant::server {

// The workers' threads, and the jobs that wait for them. A job goes to a worker that is idle. If there is none, it
// joins the batch of the first that has room, between two of its steps. So no job waits for company.
class Scheduler {
 public:
  Scheduler(int workers, size_t batch_limit);
  ~Scheduler() { stop(); }

  void submit(std::span<const std::shared_ptr<Job>> jobs);
  // Fails the waiting jobs that are cancelled or late, which no worker may get to for a long time.
  void drop_unwanted();
  // Waits for all jobs, and ends the threads.
  void stop();

  int64_t running() const { return running_; }
  int64_t waiting() const { return waiting_; }

 private:
  using Line = std::deque<std::shared_ptr<Job>>;

  void work();
  std::shared_ptr<Job> next_for(const Worker& worker);

  const size_t batch_limit_;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  // By priority and model, so that a model whose batches are full holds up no other.
  std::map<std::pair<uint64_t, const Runner*>, Line> lines_;
  std::atomic<int64_t> waiting_ = 0, idle_ = 0;  // Changed under the mutex. Busy workers peek at them without it.
  std::atomic<int64_t> running_ = 0;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace pliant::server
