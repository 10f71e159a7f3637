#include "server/scheduling/admission.h"

#include "server/core/refusal.h"

namespace pliant::server {

Admission::Place::Place(Admission& admission, int64_t bytes) : admission_(admission), bytes_(bytes) {
  const std::scoped_lock lock(admission.mutex_);
  admission.expect_open();
  if (admission.held_ >= admission.workers_ + admission.limits_.queue)
    throw Refusal(Status::unavailable, "the queue is full, with {} requests (--max-queue)", admission.limits_.queue);
  admission.add_bytes(bytes);
  ++admission.held_;
}

Admission::Place::~Place() {
  const std::scoped_lock lock(admission_.mutex_);
  admission_.bytes_ -= bytes_;
  if (--admission_.held_ == 0) admission_.emptied_.notify_all();
}

void Admission::Place::resize(int64_t bytes) {
  const std::scoped_lock lock(admission_.mutex_);
  admission_.add_bytes(bytes - bytes_);
  bytes_ = bytes;
}

void Admission::add_bytes(int64_t bytes) {
  if (bytes > limits_.buffered - bytes_)
    throw Refusal(Status::unavailable, "with this body, those in the server would pass {} bytes (--max-buffered)",
                  limits_.buffered);
  bytes_ += bytes;
}

bool Admission::drain(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  return emptied_.wait_until(lock, deadline, [&] { return held_ == 0; });
}

void Admission::expect_open() const {
  if (is_draining_) throw Refusal(Status::unavailable, "the server is shutting down");
}

int64_t Admission::held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

}  // namespace pliant::server
