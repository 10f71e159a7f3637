#include "server/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "server/protocol/responses.h"
#include "server/service.h"

namespace pliant::server {
namespace {

constexpr double kSendingSeconds = 10;  // On shutdown, what a response is given beyond its request's time.
constexpr std::chrono::seconds kClosingTime{1};
constexpr timespec kTidyInterval{.tv_sec = 0, .tv_nsec = 500'000'000};

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Does `work` on a thread of its own, and gives up the process at once if `signals` come meanwhile.
template <typename Work>
auto unless_stopped(const sigset_t& signals, Work work) {
  auto result = std::async(std::launch::async, work);
  for (constexpr timespec kNow{}; result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready;)
    if (const int signal = sigtimedwait(&signals, nullptr, &kNow); signal > 0) std::_Exit(128 + signal);
  return result.get();
}

void refuse_open_access(const Options& options, const Token& token) {
  if (!token.is_required() && !options.is_behind_proxy && !is_loopback(options.host))
    throw Error(ErrorCode::usage,
                "--host {} is not a loopback address, so anyone who can reach it could use the models\n"
                "  give a token with --token-file or PLIANT_TOKEN, or --auth-by-proxy if something in front of the "
                "server authenticates",
                options.host);
}

void announce(const Options& options, int port) {
  const bool is_ipv6 = options.host.find(':') != std::string::npos;
  std::printf(is_ipv6 ? "listening on http://[%s]:%d\n" : "listening on http://%s:%d\n", options.host.c_str(), port);
  std::fflush(stdout);
}

}  // namespace

void serve(const Options& options, const Catalog& catalog) {
  const Limits& limits = options.limits;
  if (limits.body > limits.buffered)
    throw Error(ErrorCode::usage, "--max-body is {} bytes, so --max-buffered must be at least that, not {}",
                limits.body, limits.buffered);
  if (options.host.empty()) throw Error(ErrorCode::usage, "--host: expected an address, found nothing");
  const Token token(options.token_file);
  refuse_open_access(options, token);
  allow_all_descriptors();
  // Threads inherit this, so only this one takes the signals, when it asks for them.
  const sigset_t stops = set_of({SIGTERM, SIGINT}), signals = set_of({SIGTERM, SIGINT, SIGHUP});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto service = unless_stopped(stops, [&] { return std::make_unique<Service>(options, catalog, token); });
  trim_heap();
  auto http = std::make_unique<HttpServer>(
      options.host, options.port, limits.connections, limits.body,
      HttpHandlers{
          .respond = [&](const HttpRequest& request) { return service->respond(request); },
          .error_text = [](std::string_view message) { return error_response(Status::bad_request, message).text; }});
  announce(options, http->port());

  for (int signal = 0; signal != SIGTERM && signal != SIGINT;
       signal = sigtimedwait(&signals, nullptr, &kTidyInterval)) {
    if (!http->is_listening()) throw Error(ErrorCode::file, "the listening socket failed");
    if (signal == SIGHUP) service->reload();
    service->tidy();
  }

  const bool is_drained =
      unless_stopped(stops, [&] { return service->drain(later(Clock::now(), limits.timeout + kSendingSeconds)); });
  if (!is_drained) std::fputs("error: some responses were not sent in time\n", stderr);
  // A client that stalls in its headers holds a thread, which is not worth waiting for.
  const std::future<void> closing = std::async(std::launch::async, [&] { http.reset(); });
  if (closing.wait_for(kClosingTime) != std::future_status::ready || !is_drained) std::_Exit(is_drained ? 0 : 1);
}

}  // namespace pliant::server
