#include "server/scheduling/chores.h"

namespace pliant::server {

void Chores::add(std::function<void()> chore) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= idle_ && threads_.size() < most_threads_) threads_.emplace_back(&Chores::work, this);
  waiting_.push_back(std::move(chore));
  wakeup_.notify_one();
}

void Chores::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  wakeup_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Chores::work() {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    ++idle_;
    wakeup_.wait(lock, [&] { return !waiting_.empty() || is_stopping_; });
    --idle_;
    if (waiting_.empty()) return;
    const std::function<void()> chore = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    chore();
  }
}

}  // namespace pliant::server
