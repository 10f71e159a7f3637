#pragma once

#include "server/core/endpoint.h"
#include "server/service/service.h"

namespace pliant::server {

// The gRPC port.
class GrpcServer {
 public:
  // Is listening when it returns. Throws a file error if it cannot.
  GrpcServer(Service& service, const Endpoint& endpoint, int port);
  // Cuts off open streams, so the service should have drained.
  ~GrpcServer();

  int port() const;
  // Cancels the calls whose clients have stalled.
  void tidy();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pliant::server
