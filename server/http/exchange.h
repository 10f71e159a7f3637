#pragma once

#include "server/http/compression.h"
#include "server/http/request_parser.h"
#include "server/http/routes.h"
#include "server/service/inference.h"

namespace pliant::server {

// One HTTP request and its response, apart from the connection that carries them. If a method throws, the caller
// passes that to `fail`.
class Exchange final : public Inference, public std::enable_shared_from_this<Exchange> {
 public:
  // `on_response` is called once, on any thread. A surplus connection is one past the limit.
  Exchange(Service& service, bool is_surplus, std::function<void()> on_response)
      : Inference(service), is_surplus_(is_surplus), on_response_(std::move(on_response)) {}

  // As those of RequestParser. With the whole head, the request is admitted or refused.
  size_t read_head(std::string_view bytes);
  size_t read_body(std::string_view bytes) { return parser_.read_body(bytes, body_ ? &*body_ : nullptr); }
  bool has_arrived() const { return parser_.is_done(); }
  Clock::time_point arrival_deadline() const { return later(arrival_, service_.limits.timeout); }
  // Starts the work, once it has arrived. Gives true if what is left is to submit it to the scheduler.
  bool begin();

  const RequestHead& head() const { return parser_.head(); }
  const HttpResponse& response() const { return response_; }
  bool is_last() const { return response_.status != Status::ok || is_surplus_ || !head().keeps_alive; }
  void leave() { place_.reset(); }

 private:
  void admit();
  void admit_body();
  bool act_on_body();
  void respond(HttpResponse response);
  void encode(const Answer& answer) override;
  void deliver(const Failure* failure) override;

  bool is_surplus_;
  std::function<void()> on_response_;
  RequestParser parser_;
  Route route_;
  Owner owner_ = 0;
  bool is_compressed_ = false;
  std::optional<Admission::Place> place_;
  std::optional<IncomingBody> body_;
  HttpResponse response_;
};

}  // namespace pliant::server
