#include "server/protocol/http.h"

// The library's defaults would drop a burst of connections, wake each idle one 100 times a second, and read a large
// tensor with a system call for every 16 KiB.
#define CPPHTTPLIB_LISTEN_BACKLOG SOMAXCONN
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 100000
#define CPPHTTPLIB_RECV_BUFSIZ size_t(65536)
// Connection applies the limits on headers, before plain_request_head adds to them.
#define CPPHTTPLIB_HEADER_MAX_COUNT 256
#define CPPHTTPLIB_HEADER_MAX_LENGTH 32768
#include <httplib.h>

#include <cstring>

#include "server/protocol/request_head.h"

namespace pliant::server {
namespace {

constexpr int64_t kSurplusConnections = 64;  // Past the limit, so that there is a thread to say so.
constexpr time_t kIdleSeconds = 75;          // Longer than proxies usually keep a connection.
constexpr time_t kStallSeconds = 10;
// A refused body is read and dropped, up to this much more, or the client would see a reset rather than the refusal.
constexpr int64_t kDroppedBytes = int64_t{1} << 30;
constexpr size_t kSmallResponse = 16384;  // Worth a copy to be sent in one packet with the headers.

constexpr size_t kLongestLine = 8192, kMostHeaders = 100;

thread_local bool is_surplus = false;
thread_local bool has_promised_to_close = false;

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

std::string http_date() {
  const time_t now = time(nullptr);
  tm parts{};
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts))};
}

// A client's socket, from which the library reads the head of each request in its plain form, and the body as it comes.
class Connection : public httplib::Stream {
 public:
  explicit Connection(socket_t socket) : socket_(socket, kStallSeconds, 0, kStallSeconds, 0) {}

  // False if the client has gone. Throws a refusal.
  bool read_head(const std::function<bool()>& await_request) {
    std::vector<std::string> lines;
    for (size_t count = 0; count <= kMostHeaders + 1; ++count) {
      if (lines.empty() && !socket_.is_readable() && !await_request()) return false;
      std::string line;
      for (char letter = 0; letter != '\n'; line += letter) {
        if (socket_.read(&letter, 1) != 1) return false;
        if (line.size() == kLongestLine)
          throw Refusal(lines.empty() ? Status::long_target : Status::bad_request,
                        "a line of the request is past the limit of {} bytes", kLongestLine);
      }
      line.resize(line.size() - (line.ends_with("\r\n") ? 2 : 1));
      if (!line.empty()) {
        lines.push_back(std::move(line));
      } else if (!lines.empty()) {  // Empty lines may come before a request (RFC 9112, 2.2).
        head_ = plain_request_head(lines);
        unread_ = head_;
        return true;
      }
    }
    throw Refusal(Status::bad_request, "the request is past the limit of {} headers", kMostHeaders);
  }

  void refuse(Status status, const std::string& text) {
    const int number = static_cast<int>(status);
    httplib::Stream::write(
        fmt::format("HTTP/1.1 {} {}\r\nDate: {}\r\nConnection: close\r\nContent-Type: application/json\r\n"
                    "Content-Length: {}\r\n\r\n{}",
                    number, httplib::status_message(number), http_date(), text.size(), text));
  }

  // Closing with bytes unread would reset the connection, and the client could lose the response (RFC 9112, 9.6).
  void linger() {
    shutdown(socket(), SHUT_WR);
    socket_.set_read_timeout(1, 0);
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(kStallSeconds);
    std::array<char, 16384> dropped;
    while (socket_.read(dropped.data(), dropped.size()) > 0 && std::chrono::steady_clock::now() < end) {
    }
  }

  ssize_t read(char* bytes, size_t size) override {
    if (unread_.empty()) return socket_.read(bytes, size);
    const size_t count = unread_.copy(bytes, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, size_t size) override { return socket_.write(bytes, size); }
  bool is_readable() const override { return !unread_.empty() || socket_.is_readable(); }
  bool wait_readable() const override { return is_readable() || socket_.wait_readable(); }
  bool wait_writable() const override { return socket_.wait_writable(); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override { socket_.get_remote_ip_and_port(ip, port); }
  void get_local_ip_and_port(std::string& ip, int& port) const override { socket_.get_local_ip_and_port(ip, port); }
  socket_t socket() const override { return socket_.socket(); }
  time_t duration() const override { return socket_.duration(); }

 private:
  httplib::detail::SocketStream socket_;  // One for all requests, since its buffer may hold the start of the next.
  std::string head_;
  std::string_view unread_;
};

class ConnectionServer : public httplib::Server {
 public:
  explicit ConnectionServer(const HttpHandlers& handlers) : handlers_(handlers) {}

 private:
  bool process_and_close_socket(socket_t socket) override {
    const Descriptor closer(socket);
    Connection connection(socket);
    const auto await_request = [&] { return httplib::detail::keep_alive(svr_sock_, socket, kIdleSeconds); };
    try {
      for (bool is_last = false; !is_last && !has_promised_to_close;)
        if (svr_sock_ == INVALID_SOCKET || !connection.read_head(await_request) ||
            !process_request(connection, "", 0, "", 0, false, is_last, nullptr))
          return false;
    } catch (const Refusal& refusal) {
      connection.refuse(refusal.status(), handlers_.error_text(refusal.what()));
    }
    connection.linger();
    return true;
  }

  const HttpHandlers& handlers_;
};

// What the library leaves out, or gets wrong.
void complete_headers(const httplib::Request& request, httplib::Response& response) {
  response.set_header("Date", http_date());
  response.headers.erase("Accept-Ranges");
  has_promised_to_close = response.has_header("Connection");
  if (has_promised_to_close) response.headers.erase("Keep-Alive");
  if (!has_promised_to_close && request.version == "HTTP/1.0") response.set_header("Connection", "keep-alive");
}

bool is_loopback_address(const sockaddr& address) {
  if (address.sa_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  const in6_addr& wide = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return address.sa_family == AF_INET6 &&
         (IN6_IS_ADDR_LOOPBACK(&wide) || (IN6_IS_ADDR_V4MAPPED(&wide) && wide.s6_addr[12] == IN_LOOPBACKNET));
}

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

bool is_loopback(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), "0", &wanted, &first))
    throw Error(ErrorCode::file, "cannot listen on {}: {}", host, gai_strerror(failure));
  bool all = true;
  for (const addrinfo* each = first; each; each = each->ai_next) all &= is_loopback_address(*each->ai_addr);
  freeaddrinfo(first);
  return all;
}

struct HttpServer::State {
  HttpHandlers handlers;
  ConnectionServer server{handlers};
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
  server.set_post_routing_handler(complete_headers);
  server.set_payload_max_length(max_body + kDroppedBytes);

  // Only the handler for POST can read a body bit by bit. The others would keep all of it, so they are not used.
  server.set_pre_routing_handler([&own](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "POST") return Handling::Unhandled;
    send(own.respond(translate(request, nullptr)), response);
    return Handling::Handled;
  });
  server.Post(
      ".*", [&own](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& reader) {
        send(own.respond(translate(request, &reader)), response);
      });
  server.set_error_handler([&own](const httplib::Request&, httplib::Response& response) {
    if (!response.body.empty()) return;
    const std::string message = fmt::format("the request is malformed or past HTTP's limits ({})", response.status);
    response.set_content(own.error_text(message), "application/json");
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

}  // namespace pliant::server
