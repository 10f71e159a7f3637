#include "server/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "server/grpc/grpc_server.h"
#include "server/http/http_server.h"

namespace pliant::server {
namespace {

constexpr double kSendingSeconds = 10;  // On shutdown, what a response is given beyond its request's time.
constexpr timespec kTidyInterval{.tv_sec = 0, .tv_nsec = 250'000'000};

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

void refuse_open_access(const Options& options, const Tokens& tokens, const Endpoint& endpoint) {
  if (!tokens.are_required() && !options.is_behind_proxy && !endpoint.is_loopback)
    throw Error(ErrorCode::usage,
                "--host {} is not a loopback address, so anyone who can reach it could use the models\n"
                "  give a token with --token-file or PLIANT_TOKEN, or --auth-by-proxy if something in front of the "
                "server authenticates",
                options.host);
}

void announce(std::string_view scheme, const Options& options, int port) {
  fmt::print("listening on {}{}://{}\n", scheme, options.certificate_file ? "s" : "", authority(options.host, port));
}

}  // namespace

void pliant_serve(const Options& options, const Catalog& catalog) {
  const Limits& limits = options.limits;
  if (limits.body > limits.buffered)
    throw Error(ErrorCode::usage, "--max-body is {} bytes, so --max-buffered must be at least that, not {}",
                limits.body, limits.buffered);
  const Endpoint endpoint(options);
  const Tokens tokens(options.token_files);
  refuse_open_access(options, tokens, endpoint);
  allow_all_descriptors();
  std::signal(SIGPIPE, SIG_IGN);
  // Threads inherit this, so only this one takes the signals, when it asks for them.
  const sigset_t stops = set_of({SIGTERM, SIGINT}), signals = set_of({SIGTERM, SIGINT, SIGHUP});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto service = unless_stopped(stops, [&] { return std::make_unique<Service>(options, catalog, tokens); });
  trim_heap();
  std::optional<HttpServer> http(std::in_place, *service, endpoint, options.port);
  std::optional<GrpcServer> grpc;
  const auto shut_down = [&] {
    if (!service->admission.drain(later(Clock::now(), limits.timeout + kSendingSeconds))) {
      std::fputs("error: some responses were not sent in time\n", stderr);
      std::_Exit(1);
    }
    service->stop();  // First, since its threads may still be inside the ports' code.
    grpc.reset();
    http.reset();
  };
  try {
    if (options.grpc_port) grpc.emplace(*service, endpoint, *options.grpc_port);
    announce("http", options, http->port());
    if (grpc) announce("grpc", options, grpc->port());
    std::fflush(stdout);
    for (int signal = 0; signal != SIGTERM && signal != SIGINT;
         signal = sigtimedwait(&signals, nullptr, &kTidyInterval)) {
      if (signal == SIGHUP) service->reload();
      service->tidy();
      if (grpc) grpc->tidy();
    }
  } catch (const std::exception&) {
    unless_stopped(stops, shut_down);
    throw;
  }
  unless_stopped(stops, shut_down);
}

}  // namespace pliant::server
