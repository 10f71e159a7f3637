#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "server/service/inference.h"

namespace pliant::server {

// One inference request over gRPC: a call of its own, or a message of a stream.
class GrpcInference final : public Inference, public std::enable_shared_from_this<GrpcInference> {
 public:
  // It is called once, on any thread. On a stream there is a response for a failure too.
  using Done = std::function<void(GrpcInference& inference, const Failure* failure)>;

  GrpcInference(Service& service, bool is_on_stream, Done done)
      : Inference(service), is_on_stream_(is_on_stream), done_(std::move(done)) {}

  // Admits the request, and decodes it. If that fails, it calls `done` and gives false.
  bool read(grpc::ByteBuffer& bytes);
  // Tells the sequences of a client apart. Empty if it is of none.
  const std::string& sequence_key() const { return sequence_key_; }
  void submit(Owner owner);
  void leave() { place_.reset(); }

  grpc::ByteBuffer response;
  bool is_answered = false;  // For a stream, under its mutex.

 private:
  void encode(const Answer& answer) override;
  void deliver(const Failure* failure) override;

  bool is_on_stream_;
  Done done_;
  std::optional<Admission::Place> place_;
  InferRequest request_;
  std::string request_id_, version_, sequence_key_;
};

}  // namespace pliant::server
