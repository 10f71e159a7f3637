#pragma once

#include "server/metrics.h"
#include "server/models/repository.h"
#include "server/protocol/token.h"

namespace pliant::server {

// The protocol's endpoints. Threads share it.
class Service {
 public:
  Service(const Options& options, const Catalog& catalog, Token token);

  // Turns every failure into the protocol's error form.
  HttpResponse respond(const HttpRequest& request);

  // Reads the models again, and reports on each.
  void reload();
  // Closes idle streams and gives idle memory back.
  void tidy();
  bool drain(Clock::time_point deadline) { return admission_.drain(deadline); }

 private:
  struct ModelPath;

  HttpResponse route(const HttpRequest& request, const std::optional<ModelPath>& path, Clock::time_point arrival);
  HttpResponse readiness(std::string_view fields) const;
  HttpResponse run(const HttpRequest& request, std::string_view name, Clock::time_point arrival);

  Limits limits_;
  Token token_;
  Repository models_;
  Admission admission_;
  StreamTable streams_;
  Metrics metrics_;
};

}  // namespace pliant::server
