#pragma once

#include "server/core/endpoint.h"
#include "server/service/service.h"

namespace pliant::server {

// The HTTP port. A few threads serve all connections, so an idle or a slow one costs only a little memory.
class HttpServer {
 public:
  // Is listening when it returns. Throws a file error if it cannot, or if the certificate or its key is unusable.
  HttpServer(Service& service, const Endpoint& endpoint, int port);
  // Cuts off all connections, so the service must have drained and stopped.
  ~HttpServer();

  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pliant::server
