#include "server/scheduling/scheduler.h"

#include <pthread.h>

namespace pliant::server {

Scheduler::Scheduler(int workers, size_t batch_limit) : batch_limit_(batch_limit) {
  try {
    for (int i = 0; i < workers; ++i) threads_.emplace_back(&Scheduler::work, this);
  } catch (const std::system_error& error) {
    stop();
    throw Error(ErrorCode::limit, "cannot start {} workers: {}", workers, error.what());
  }
}

void Scheduler::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  wakeup_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Scheduler::submit(std::span<const std::shared_ptr<Job>> jobs) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  for (const std::shared_ptr<Job>& job : jobs) {
    job->queued_at = now;
    lines_[{job->priority, job->runner}].push_back(job);
    ++waiting_;
  }
  const int64_t wanted = std::min<int64_t>(std::ssize(jobs), idle_);
  lock.unlock();
  for (int64_t i = 0; i < wanted; ++i) wakeup_.notify_one();
}

void Scheduler::work() {
  pthread_setname_np(pthread_self(), "pliant-worker");
  Worker worker(batch_limit_, running_);
  // An endless supply of jobs that end as they start must not keep the others from their steps.
  for (size_t starts = 0;;) {
    const bool may_start = worker.is_idle() || (starts < Batch::kMostItems && waiting_ > idle_);
    if (const std::shared_ptr<Job> job = may_start ? next_for(worker) : nullptr) {
      starts = worker.is_idle() ? 1 : starts + 1;
      worker.start(job);
    } else if (worker.is_idle()) {
      return;
    } else {
      starts = 0;
      worker.step();
    }
  }
}

// The oldest of the most urgent jobs that it has room for. An idle worker waits for one, unless the scheduler stops.
std::shared_ptr<Job> Scheduler::next_for(const Worker& worker) {
  std::unique_lock lock(mutex_);
  if (worker.is_idle()) {
    ++idle_;
    wakeup_.wait(lock, [&] { return waiting_ > 0 || is_stopping_; });
    --idle_;
  } else if (waiting_ <= idle_) {
    return nullptr;  // Those are for workers that are waking up.
  }
  auto best = lines_.end();
  for (auto line = lines_.begin(); line != lines_.end(); ++line) {
    const Job& job = *line->second.front();
    if (best != lines_.end() && job.priority > best->first.first) break;
    if ((best == lines_.end() || job.queued_at < best->second.front()->queued_at) && worker.has_room_for(job))
      best = line;
  }
  if (best == lines_.end()) return nullptr;
  std::shared_ptr<Job> job = std::move(best->second.front());
  best->second.pop_front();
  if (best->second.empty()) lines_.erase(best);
  --waiting_;
  return job;
}

void Scheduler::drop_unwanted() {
  const Clock::time_point now = Clock::now();
  std::vector<std::shared_ptr<Job>> dropped;
  {
    const std::scoped_lock lock(mutex_);
    dropped.reserve(waiting_);
    for (auto& [key, line] : lines_)
      std::erase_if(line, [&](const std::shared_ptr<Job>& job) {
        const bool is_wanted = !job->is_cancelled && now < job->deadline;
        if (!is_wanted) dropped.push_back(job);
        return !is_wanted;
      });
    std::erase_if(lines_, [](const auto& line) { return line.second.empty(); });
    waiting_ -= std::ssize(dropped);
  }
  for (const std::shared_ptr<Job>& job : dropped) {
    try {
      job->expect_wanted(now);
    } catch (const Error&) {
      job->fail(std::current_exception());
    }
  }
}

}  // namespace pliant::server
