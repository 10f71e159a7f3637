#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "serialize/files.h"
#include "server/core/refusal.h"

// All that the server needs of cpp-httplib, which is slow to compile.
namespace pliant::server {

struct HttpRequest {
  std::string_view method;
  std::string_view path;
  bool is_surplus = false;  // It came on a connection past the limit.
  std::function<std::optional<std::string>(const char* name)> header;
  // Passes the body to `take` in pieces. Gives whether all of it came and `take` always said to go on.
  std::function<bool(const std::function<bool(std::string_view)>& take)> read_body;
};

struct HttpResponse {
  Status status = Status::ok;
  std::string text;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  std::vector<SharedBytes> attachments;   // Sent after `text`, from where they lie.
  std::shared_ptr<const void> in_flight;  // Kept until all is sent.
};

struct HttpHandlers {
  std::function<HttpResponse(const HttpRequest&)> respond;          // Does not throw.
  std::function<std::string(std::string_view message)> error_text;  // For a request that never reaches `respond`.
};

// Whether every address that `host` stands for is a loopback one. Throws a file error if it stands for none.
bool is_loopback(const std::string& host);

// Each connection has a thread, so that an idle or a slow one holds up no other.
class HttpServer {
 public:
  // Is listening when it returns. Throws a file error if it cannot.
  HttpServer(const std::string& host, int port, int64_t max_connections, int64_t max_body, HttpHandlers handlers);
  // Cuts off responses that have not begun, so the caller waits for those in flight first.
  ~HttpServer();

  int port() const;
  bool is_listening() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pliant::server
