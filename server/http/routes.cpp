#include "server/http/routes.h"

#include <fmt/ranges.h>

#include <charconv>

#include "server/core/json_text.h"
#include "server/service/descriptions.h"

namespace pliant::server {
namespace {

using Action = Route::Action;
using Paths = std::initializer_list<std::pair<std::string_view, Action>>;

const Paths kServerPaths = {{"/v2/health/live", Action::live},
                            {"/v2/health/ready", Action::ready},
                            {"/v2", Action::server},
                            {"/v2/", Action::server},
                            {"/metrics", Action::metrics},
                            {"/v2/models/stats", Action::statistics},
                            {"/v2/repository/index", Action::index}};
// After /v2/models/NAME[/versions/VERSION].
const Paths kModelPaths = {{"/infer", Action::infer},
                           {"", Action::metadata},
                           {"/ready", Action::model_ready},
                           {"/config", Action::config},
                           {"/stats", Action::statistics}};
// After /v2/repository/models/NAME.
const Paths kRepositoryPaths = {{"/load", Action::load}, {"/unload", Action::unload}};

std::string unescaped(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    result += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return result;
}

Action action_at(const Paths& paths, std::string_view path) {
  for (const auto& [known, action] : paths)
    if (path == known) return action;
  return Action::none;
}

// Takes `prefix` and the segment after it off the front of `path`, unless that is missing.
bool take_segment(std::string_view& path, std::string_view prefix, std::string& segment) {
  if (!path.starts_with(prefix)) return false;
  segment = path.substr(prefix.size(), path.find('/', prefix.size()) - prefix.size());
  if (!segment.empty()) path.remove_prefix(prefix.size() + segment.size());
  return !segment.empty();
}

}  // namespace

Route Route::of(std::string_view escaped) {
  // No name has a slash, so an escaped one may as well divide the path.
  const std::string whole = escaped.find('%') == escaped.npos ? std::string() : unescaped(escaped);
  std::string_view path = whole.empty() ? escaped : whole;
  Route route{action_at(kServerPaths, path)};
  if (route.action != Action::none) return route;
  if (take_segment(path, "/v2/models/", route.model)) {
    take_segment(path, "/versions/", route.version);
    route.action = action_at(kModelPaths, path);
  } else if (take_segment(path, "/v2/repository/models/", route.model)) {
    route.action = action_at(kRepositoryPaths, path);
  }
  return route;
}

HttpResponse look_up(Service& service, const Route& route) {
  const auto& [action, name, version] = route;
  const auto as_response = [](const auto& message) { return HttpResponse{.text = message_as_json(message)}; };
  switch (action) {
    case Action::live: return {.text = R"({"live":true})"};
    case Action::ready: service.admission.expect_open(); return {.text = R"({"live":true,"ready":true})"};
    case Action::server: return as_response(server_metadata());
    case Action::metrics:
      return {.text = service.metrics_text(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    case Action::metadata: return as_response(model_metadata(service.models, name, version));
    case Action::config: return as_response(service.models.find(name, version)->config());
    case Action::statistics: return as_response(model_statistics(service.models, name, version));
    default:
      ensure(action == Action::model_ready, "only routes that take GET are looked up");
      service.models.find(name, version);
      service.admission.expect_open();
      return {.text = fmt::format(R"({{"name":{},"ready":true}})", json_string(name))};
  }
}

// Over HTTP, it is the bare list.
HttpResponse index_response(const Service& service, bool only_ready) {
  const wire::Index index = repository_index(service.models, only_ready);
  std::vector<std::string> entries;
  for (const wire::Index::Entry& entry : index.models()) entries.push_back(message_as_json(entry));
  return {.text = fmt::format("[{}]", fmt::join(entries, ","))};
}

}  // namespace pliant::server
