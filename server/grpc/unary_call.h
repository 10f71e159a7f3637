#pragma once

#include "server/grpc/call.h"
#include "server/grpc/grpc_inference.h"

namespace pliant::server {

// A call of any method that takes one message and gives one.
class UnaryCall final : public Call {
 public:
  // `method` is without the name of the protocol's service.
  UnaryCall(Service& service, Calls& calls, grpc::GenericCallbackServerContext& context, std::string_view method)
      : Call(service, calls, context), name_(method) {}

 private:
  using Method = void (UnaryCall::*)();

  void begin() override;
  void OnReadDone(bool has_message) override;
  void OnCancel() override;

  void server_live();
  void server_ready();
  void server_metadata();
  void model_ready();
  void model_metadata();
  void model_config();
  void model_statistics();
  void model_infer();
  void repository_index();
  void load() { control(Service::Control::load); }
  void unload() { control(Service::Control::unload); }
  void control(Service::Control action);

  template <typename Message>
  Message request() {
    Message message;
    parse_message(bytes_, message);
    return message;
  }
  void reply(const google::protobuf::Message& message);
  void reply_whether(const std::function<void()>& check);
  void send(const grpc::ByteBuffer& response);

  std::string_view name_;
  Method method_ = nullptr;
  grpc::ByteBuffer bytes_;  // The request, and then the response.
  std::optional<Admission::Place> place_;
  std::mutex mutex_;  // For the next two.
  std::shared_ptr<GrpcInference> inference_;
  bool is_cancelled_ = false;
};

}  // namespace pliant::server
