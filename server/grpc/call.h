#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/generic/callback_generic_service.h>

#include <unordered_map>

#include "server/service/service.h"

namespace pliant::server {

class Call;

// The calls in progress, which it owns.
class Calls {
 public:
  void add(const std::shared_ptr<Call>& call);
  void remove(const Call* call);
  // Cancels those whose clients take too long to send or to receive.
  void cancel_stalled();

 private:
  std::mutex mutex_;
  std::unordered_map<const Call*, std::shared_ptr<Call>> all_;
};

// One remote call. Every method is served as a stream of bytes, so that a call without a token can be refused before
// its message is read.
class Call : public grpc::ServerGenericBidiReactor, public std::enable_shared_from_this<Call> {
 public:
  Call(Service& service, Calls& calls, grpc::GenericCallbackServerContext& context)
      : service_(service), calls_(calls), context_(context) {}

  void start();

 protected:
  // If this throws, the call ends with that failure.
  virtual void begin() = 0;

  void authenticate();
  // From these the client has a limited time to do its part, until `stop_waiting`.
  void wait_for_client();
  void stop_waiting() { deadline_ = Clock::time_point::max(); }
  void OnDone() override { calls_.remove(this); }

  Service& service_;
  Owner owner_ = 0;

 private:
  friend Calls;

  Calls& calls_;
  grpc::GenericCallbackServerContext& context_;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
};

grpc::Status grpc_status(const Failure& failure);
// Empties `bytes`. Throws an input error unless they are such a message.
void parse_message(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
grpc::ByteBuffer serialized(const google::protobuf::Message& message);

}  // namespace pliant::server
