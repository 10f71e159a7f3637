#pragma once

#include "server/protocol/responses.h"
#include "server/service/service.h"

namespace pliant::server {

// What a path asks for.
struct Route {
  enum class Action : uint8_t {
    none,
    live,
    ready,
    server,
    metrics,
    metadata,
    model_ready,
    config,
    statistics,
    // These take POST.
    infer,
    index,
    load,
    unload,
  };

  static Route of(std::string_view path);

  bool is_health() const { return action == Action::live || action == Action::ready; }
  bool takes_post() const { return action >= Action::infer; }

  Action action = Action::none;
  std::string model, version;
};

// The response to a route that takes GET, or to a request for the index. They throw refusals.
HttpResponse look_up(Service& service, const Route& route);
HttpResponse index_response(const Service& service, bool only_ready);

}  // namespace pliant::server
