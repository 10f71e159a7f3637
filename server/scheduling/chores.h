#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace pliant::server {

// Threads for work that would hold up connections or batches. Admission bounds how much of it can wait.
class Chores {
 public:
  explicit Chores(size_t most_threads) : most_threads_(most_threads) {}
  ~Chores() { stop(); }

  // `chore` does not throw.
  void add(std::function<void()> chore);
  // Waits for all chores, and ends the threads.
  void stop();

 private:
  void work();

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::deque<std::function<void()>> waiting_;
  size_t idle_ = 0;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;  // Each is started when it is first needed.
};

}  // namespace pliant::server
