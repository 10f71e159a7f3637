#pragma once

#include "server/protocol/infer_request.h"
#include "server/protocol/inference.pb.h"

// Requests and answers as protobuf messages.
namespace pliant::server {

// Tensors may borrow from `message`. Throws an input error for anything that the server would not honour.
InferRequest read_proto_request(const std::shared_ptr<const wire::InferRequest>& message);

void write_proto_answer(const Answer& answer, wire::InferResponse& message);

}  // namespace pliant::server
