#include "server/grpc/grpc_inference.h"

#include "server/grpc/call.h"
#include "server/grpc/proto_tensors.h"

namespace pliant::server {
namespace {

// Clients that also serve models with many responses to a request wait for this mark.
wire::InferResponse& final_response_in(wire::StreamResponse& message) {
  (*message.mutable_infer_response()->mutable_parameters())["triton_final_response"].set_flag(true);
  return *message.mutable_infer_response();
}

}  // namespace

bool GrpcInference::read(grpc::ByteBuffer& bytes) {
  try {
    const auto size = static_cast<int64_t>(bytes.Length());
    const auto message = std::make_shared<wire::InferRequest>();
    model_name_.emplace();
    parse_message(bytes, *message);
    model_name_ = message->model_name();
    version_ = message->model_version();
    request_id_ = message->id();
    place_.emplace(service_.admission, size);
    request_ = read_proto_request(message);
    if (!request_.sequence.id.empty()) sequence_key_ = request_.sequence.id + '/' + *model_name_;
    return true;
  } catch (const std::exception&) {
    fail(std::current_exception());
    return false;
  }
}

void GrpcInference::submit(Owner owner) {
  try {
    prepare(std::move(request_), version_, owner);
    const std::shared_ptr<Job> self = shared_from_this();
    service_.scheduler.submit({&self, 1});
  } catch (const std::exception&) {
    fail(std::current_exception());
  }
}

void GrpcInference::encode(const Answer& answer) {
  wire::StreamResponse message;
  write_proto_answer(answer, is_on_stream_ ? final_response_in(message) : *message.mutable_infer_response());
  response = is_on_stream_ ? serialized(message) : serialized(message.infer_response());
}

void GrpcInference::deliver(const Failure* failure) {
  if (failure && is_on_stream_) {
    wire::StreamResponse message;
    message.set_error_message(failure->message);
    final_response_in(message).set_id(request_id_);
    response = serialized(message);
  }
  std::exchange(done_, nullptr)(*this, failure);
}

}  // namespace pliant::server
