#include "server/service.h"

#include <algorithm>
#include <cstdio>

#include "server/core/json_text.h"
#include "server/inference.h"
#include "server/protocol/responses.h"
#include "vm/platform/cpu_count.h"
#include "vm/run/thread_pool.h"

namespace pliant::server {
namespace {

constexpr std::chrono::seconds kContextIdleTime{30};

Status status_of(const Error& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->status();
  if (error.code() == ErrorCode::limit) return Status::too_large;
  if (error.code() == ErrorCode::timeout) return Status::unavailable;
  return error.code() == ErrorCode::internal ? Status::bug : Status::bad_request;
}

template <typename Work>
HttpResponse or_error(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    return error_response(status_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return error_response(Status::unavailable, "out of memory");
  } catch (const std::exception& error) {
    return error_response(Status::bug, fmt::format("this is a bug in Pliant, please report it: {}", error.what()));
  }
}

// Takes `prefix` and the segment after it off the front of `path`, and gives that segment.
std::optional<std::string_view> take_segment(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return std::nullopt;
  const std::string_view segment = path.substr(prefix.size(), path.find('/', prefix.size()) - prefix.size());
  path.remove_prefix(prefix.size() + segment.size());
  return segment;
}

}  // namespace

// /v2/models/NAME[/versions/VERSION]ACTION
struct Service::ModelPath {
  static std::optional<ModelPath> of(std::string_view path) {
    const std::optional<std::string_view> name = take_segment(path, "/v2/models/");
    const std::string_view version = take_segment(path, "/versions/").value_or(kModelVersion);
    if (!name || !(path.empty() || path == "/ready" || path == "/infer")) return std::nullopt;
    return ModelPath{*name, version, path};
  }

  std::string_view name, version, action;
};

Service::Service(const Options& options, const Catalog& catalog, Token token)
    : limits_(options.limits),
      token_(std::move(token)),
      models_(catalog, context_options(options.threads, options.limits.run_memory)),
      admission_(options.workers.value_or(default_thread_count()), limits_),
      streams_(limits_),
      metrics_(models_.names()) {}

HttpResponse Service::respond(const HttpRequest& request) {
  const Clock::time_point arrival = Clock::now();
  const std::optional<ModelPath> path = ModelPath::of(request.path);
  const bool is_inference = path && path->action == "/infer";
  HttpResponse response = or_error([&] { return route(request, path, arrival); });
  if (response.status == Status::unauthorized) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == Status::wrong_method)
    response.headers.emplace_back("Allow", is_inference ? "POST" : "GET, HEAD");
  if (is_inference)
    metrics_.count_request(models_.has(path->name) ? path->name : "", response.status, Clock::now() - arrival);
  return response;
}

HttpResponse Service::route(const HttpRequest& request, const std::optional<ModelPath>& path,
                            Clock::time_point arrival) {
  const bool is_health = request.path == "/v2/health/live" || request.path == "/v2/health/ready";
  if (!is_health && !token_.admits(request.header("Authorization").value_or("")))
    throw Refusal(Status::unauthorized, "expected the header \"Authorization: Bearer TOKEN\" with the server's token");
  if (request.method == "OPTIONS" && request.path == "*")
    return {.text = "{}", .headers = {{"Allow", "GET, HEAD, POST"}}};
  if (!path && !is_health && request.path != "/v2" && request.path != "/v2/" && request.path != "/metrics")
    throw Refusal(Status::not_found, "there is nothing at {:.200?}; models are at /v2/models/NAME", request.path);
  const bool is_inference = path && path->action == "/infer";
  if (is_inference ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
    throw Refusal(Status::wrong_method, "expected {}, found {}", is_inference ? "POST" : "GET", request.method);

  if (request.path == "/v2/health/live") return {.text = R"({"live":true})"};
  if (request.path == "/v2/health/ready") return readiness(R"("live":true,)");
  if (request.path == "/metrics")
    return {.text = metrics_.text(admission_.load(), streams_.load()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  if (!path) return server_metadata();

  const std::shared_ptr<ServedModel> model = models_.find(path->name);
  if (path->version != kModelVersion)
    throw Refusal(Status::not_found, "a model has only the version {:?}, not {:.100?}", kModelVersion, path->version);
  if (path->action == "/ready") return readiness(fmt::format(R"("name":{},)", json_string(path->name)));
  if (!is_inference) return model_metadata(path->name, model->inputs(), model->outputs());
  return run(request, path->name, arrival);
}

HttpResponse Service::readiness(std::string_view fields) const {
  if (admission_.load().is_draining) throw Refusal(Status::unavailable, "the server is shutting down");
  return {.text = fmt::format(R"({{{}"ready":true}})", fields)};
}

HttpResponse Service::run(const HttpRequest& request, std::string_view name, Clock::time_point arrival) {
  if (request.is_surplus)
    throw Refusal(Status::unavailable, "{} connections are open, which is the limit (--max-connections)",
                  limits_.connections);
  const IncomingBody incoming(request, limits_.body);
  const Admission::Hold place = admission_.enter(incoming.capacity());
  const Clock::time_point deadline = later(arrival, limits_.timeout);
  const Body body = incoming.read(deadline);

  // Reading and writing JSON take a worker too, which bounds their CPU time and their memory.
  const Admission::Hold turn = admission_.take_turn(deadline);
  const InferRequest parsed = parse_infer_request(body, name);
  const double timeout = std::min(limits_.timeout, parsed.timeout.value_or(limits_.timeout));
  HttpResponse response = infer(name, models_.find(name), parsed, streams_, later(arrival, timeout));
  response.in_flight = place;
  return response;
}

void Service::reload() {
  for (const std::string& name : models_.names()) {
    try {
      models_.reload(name);
      metrics_.count_reload(name, true);
      std::fprintf(stderr, "reloaded %s\n", name.c_str());
    } catch (const std::exception& error) {
      metrics_.count_reload(name, false);
      std::fprintf(stderr, "kept the old %s: %s\n", name.c_str(), error.what());
    }
  }
  trim_heap();
}

void Service::tidy() {
  bool has_freed = streams_.expire();
  for (const std::string& name : models_.names())
    has_freed |= models_.find(name)->runner().free_idle_contexts(kContextIdleTime);
  if (has_freed) trim_heap();
}

}  // namespace pliant::server
