#include "server/scheduling/admission.h"

#include "server/core/refusal.h"

namespace pliant::server {

Admission::Hold Admission::enter(int64_t bytes) {
  std::unique_lock lock(mutex_);
  if (is_draining_) throw Refusal(Status::unavailable, "the server is shutting down");
  if (held_ >= workers_ + limits_.queue)
    throw Refusal(Status::unavailable, "the queue is full, with {} requests (--max-queue)", limits_.queue);
  if (bytes > limits_.buffered - bytes_)
    throw Refusal(Status::unavailable, "with this body, those in the server would pass {} bytes (--max-buffered)",
                  limits_.buffered);
  ++held_;
  bytes_ += bytes;
  lock.unlock();
  return {this, [this, bytes](const void*) { leave(bytes); }};
}

void Admission::leave(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_ -= bytes;
  if (--held_ == 0) emptied_.notify_all();
}

Admission::Hold Admission::take_turn(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (running_ < workers_) {
    ++running_;
  } else {
    Waiter waiter;
    const auto place = line_.insert(line_.end(), &waiter);
    if (!waiter.woken.wait_until(lock, deadline, [&] { return waiter.has_turn; })) {
      line_.erase(place);
      throw Refusal(Status::unavailable, "the request's time ran out while it waited in the queue (--timeout)");
    }
  }
  lock.unlock();
  return {this, [this](const void*) { pass_turn(); }};
}

// The turn goes straight to the first in line, so that a newcomer cannot take it.
void Admission::pass_turn() {
  const std::scoped_lock lock(mutex_);
  if (line_.empty()) {
    --running_;
    return;
  }
  line_.front()->has_turn = true;
  line_.front()->woken.notify_one();
  line_.pop_front();
}

bool Admission::drain(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  return emptied_.wait_until(lock, deadline, [&] { return held_ == 0; });
}

Admission::Load Admission::load() const {
  const std::scoped_lock lock(mutex_);
  return {.held = held_, .running = running_, .waiting = std::ssize(line_), .is_draining = is_draining_};
}

}  // namespace pliant::server
