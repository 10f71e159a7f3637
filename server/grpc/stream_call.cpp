#include "server/grpc/stream_call.h"

namespace pliant::server {
namespace {

// With more requests than this, a stream is not read, so a client that sends ahead is slowed down and not refused.
constexpr int64_t kMostAhead = 256;

}  // namespace

void StreamCall::begin() {
  authenticate();
  const std::scoped_lock lock(mutex_);
  proceed();
}

void StreamCall::OnReadDone(bool has_message) {
  const auto self = std::static_pointer_cast<StreamCall>(shared_from_this());
  std::shared_ptr<GrpcInference> request;
  if (has_message) {
    request = std::make_shared<GrpcInference>(service_, true,
                                              [self](GrpcInference& done, const Failure*) { self->on_answer(done); });
  }
  bool may_run = request && request->read(incoming_);
  {
    const std::scoped_lock lock(mutex_);
    if (request) {
      request->is_cancelled = is_abandoned_;
      requests_.push_back(request);
    }
    if (may_run && !request->sequence_key().empty()) {
      Line& line = sequences_[request->sequence_key()];
      line.push_back(request);
      may_run = line.size() == 1;
    }
    is_reading_ = false;
    has_input_ended_ = !has_message;
    proceed();
  }
  if (may_run) request->submit(owner_);
}

void StreamCall::on_answer(GrpcInference& inference) {
  std::shared_ptr<GrpcInference> next;
  {
    const std::scoped_lock lock(mutex_);
    inference.is_answered = true;
    if (const auto line = sequences_.find(inference.sequence_key()); line != sequences_.end()) {
      line->second.pop_front();
      if (line->second.empty())
        sequences_.erase(line);
      else
        next = line->second.front();
    }
    proceed();
  }
  if (next) next->submit(owner_);
}

void StreamCall::OnWriteDone(bool is_sent) {
  const std::scoped_lock lock(mutex_);
  stop_waiting();
  is_writing_ = false;
  requests_.front()->leave();
  requests_.pop_front();
  if (!is_sent) abandon();
  proceed();
}

void StreamCall::OnCancel() {
  const std::scoped_lock lock(mutex_);
  abandon();
  proceed();
}

void StreamCall::abandon() {
  is_abandoned_ = true;
  for (const std::shared_ptr<GrpcInference>& request : requests_) request->is_cancelled = true;
}

void StreamCall::proceed() {
  while (!is_writing_ && !requests_.empty() && requests_.front()->is_answered) {
    if (is_abandoned_) {
      requests_.pop_front();
    } else {
      is_writing_ = true;
      wait_for_client();
      StartWrite(&requests_.front()->response);
    }
  }
  if (is_reading_ || is_finished_) return;
  if (has_input_ended_ || is_abandoned_) {
    is_finished_ = requests_.empty();
    if (is_finished_) Finish(is_abandoned_ ? grpc::Status::CANCELLED : grpc::Status::OK);
  } else if (std::ssize(requests_) < std::min(kMostAhead, service_.workers + service_.limits.queue)) {
    is_reading_ = true;
    StartRead(&incoming_);
  }
}

}  // namespace pliant::server
