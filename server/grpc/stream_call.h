#pragma once

#include <deque>

#include "server/grpc/call.h"
#include "server/grpc/grpc_inference.h"

namespace pliant::server {

// A call of ModelStreamInfer. Its requests run at the same time, but those of one sequence run in turn. The responses
// keep the order of the requests, and a failure is a response like any other.
class StreamCall final : public Call {
 public:
  using Call::Call;

 private:
  using Line = std::deque<std::shared_ptr<GrpcInference>>;

  void begin() override;
  void OnReadDone(bool has_message) override;
  void OnWriteDone(bool is_sent) override;
  void OnCancel() override;

  void on_answer(GrpcInference& inference);
  // These need the mutex.
  void abandon();
  void proceed();

  grpc::ByteBuffer incoming_;
  std::mutex mutex_;
  Line requests_;                          // All whose responses have not been sent.
  std::map<std::string, Line> sequences_;  // The first of each is running.
  bool is_reading_ = false, is_writing_ = false;
  bool has_input_ended_ = false, is_abandoned_ = false, is_finished_ = false;
};

}  // namespace pliant::server
