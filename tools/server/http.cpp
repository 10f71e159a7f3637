#include "tools/server/http.h"

// The library's defaults would drop a burst of connections, wake each idle one 100 times a second, and read a large
// tensor with a system call for every 16 KiB.
#define CPPHTTPLIB_LISTEN_BACKLOG SOMAXCONN
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 100000
#define CPPHTTPLIB_RECV_BUFSIZ size_t(65536)
#include <httplib.h>

#include <cstring>

namespace pliant::tools::server {
namespace {

constexpr int64_t kSurplusConnections = 64;  // Past the limit, so that there is a thread to say so.
constexpr time_t kIdleSeconds = 75;          // Longer than proxies usually keep a connection.
constexpr time_t kStallSeconds = 10;
// A refused body is read and dropped, up to this much more, or the client would see a reset rather than the refusal.
constexpr int64_t kDroppedBytes = int64_t{1} << 30;
constexpr size_t kSmallResponse = 16384;  // Worth a copy to be sent in one packet with the headers.

thread_local bool is_surplus = false;

class ThreadEach : public httplib::TaskQueue {
 public:
  explicit ThreadEach(int64_t limit) : limit_(limit) {}

  bool enqueue(std::function<void()> serve) override {
    const int64_t open = *open_;
    if (open >= limit_ + kSurplusConnections) return false;
    ++*open_;
    try {
      std::thread([count = open_, surplus = open >= limit_, serve = std::move(serve)] {
        is_surplus = surplus;
        try {
          serve();
        } catch (const std::exception& error) {
          std::fprintf(stderr, "a connection failed: %s\n", error.what());
        }
        --*count;
        count->notify_all();
      }).detach();
    } catch (const std::system_error&) {
      --*open_;
      return false;
    }
    return true;
  }

  void shutdown() override {
    for (int64_t open = 0; (open = *open_) > 0;) open_->wait(open);
  }

 private:
  int64_t limit_;
  std::shared_ptr<std::atomic<int64_t>> open_ = std::make_shared<std::atomic<int64_t>>(0);
};

HttpRequest translate(const httplib::Request& request, const httplib::ContentReader* reader) {
  return {.method = request.method,
          .path = request.path,
          .is_surplus = is_surplus,
          .header =
              [&request](const char* name) {
                return request.has_header(name) ? std::optional(request.get_header_value(name)) : std::nullopt;
              },
          .read_body =
              [reader](const std::function<bool(std::string_view)>& take) {
                return !reader || (*reader)([&](const char* data, size_t size) { return take({data, size}); });
              }};
}

void send(HttpResponse answer, httplib::Response& response) {
  response.status = static_cast<int>(answer.status);
  for (const auto& [name, value] : answer.headers) response.set_header(name, value);
  if (is_surplus && answer.status == Status::ok) response.set_header("Connection", "close");
  size_t size = answer.text.size();
  for (const SharedBytes& attachment : answer.attachments) size += attachment.view.size();
  if (size <= kSmallResponse || !answer.in_flight) {
    for (const SharedBytes& attachment : answer.attachments) answer.text += attachment.view;
    response.set_content(std::move(answer.text), answer.content_type);
    response.user_data.set("in flight", std::move(answer.in_flight));
    return;
  }
  const auto whole = std::make_shared<HttpResponse>(std::move(answer));
  response.set_content_provider(size, whole->content_type, [whole](size_t, size_t, httplib::DataSink& sink) {
    const auto write = [&](std::string_view bytes) { return sink.write(bytes.data(), bytes.size()); };
    return write(whole->text) && std::ranges::all_of(whole->attachments, write, &SharedBytes::view);
  });
}

}  // namespace

struct HttpServer::State {
  httplib::Server server;
  HttpHandlers handlers;
  int port = 0;
  std::thread acceptor;
};

HttpServer::HttpServer(const std::string& host, int port, int64_t max_connections, int64_t max_body,
                       HttpHandlers handlers)
    : state_(std::make_unique<State>()) {
  using Handling = httplib::Server::HandlerResponse;
  httplib::Server& server = state_->server;
  const HttpHandlers& own = state_->handlers = std::move(handlers);
  server.new_task_queue = [max_connections] { return new ThreadEach(max_connections); };
  // The default, SO_REUSEPORT, would let a second server take half of the first one's requests.
  server.set_socket_options([](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(std::numeric_limits<int32_t>::max()).set_keep_alive_timeout(kIdleSeconds);
  server.set_read_timeout(kStallSeconds).set_write_timeout(kStallSeconds);
  server.set_payload_max_length(max_body + kDroppedBytes);

  // Only the handler for POST can read a body bit by bit. The others would keep all of it, so they are not used.
  server.set_pre_routing_handler([&own](const httplib::Request& request, httplib::Response& response) {
    const_cast<httplib::Request&>(request).ranges.clear();  // A server may ignore Range, but the library would not.
    if (request.method == "POST") return Handling::Unhandled;
    send(own.respond(translate(request, nullptr)), response);
    return Handling::Handled;
  });
  server.Post(
      ".*", [&own](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& reader) {
        send(own.respond(translate(request, &reader)), response);
      });
  server.set_error_handler([&own](const httplib::Request&, httplib::Response& response) {
    if (response.body.empty()) response.set_content(own.error_text(response.status), "application/json");
  });

  errno = 0;
  state_->port = port == 0 ? server.bind_to_any_port(host) : server.bind_to_port(host, port) ? port : -1;
  if (state_->port < 0)
    throw Error(ErrorCode::file, "cannot listen on {} port {}: {}", host, port,
                errno == EADDRINUSE || errno == EACCES ? std::strerror(errno) : "it is not an address of this machine");
  state_->acceptor = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

HttpServer::~HttpServer() {
  state_->server.stop();
  state_->acceptor.join();
}

int HttpServer::port() const { return state_->port; }
bool HttpServer::is_listening() const { return state_->server.is_running(); }

}  // namespace pliant::tools::server
