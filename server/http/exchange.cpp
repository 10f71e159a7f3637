#include "server/http/exchange.h"

#include <boost/beast/http/verb.hpp>

#include "server/core/text.h"
#include "server/protocol/json_request.h"

namespace pliant::server {
namespace {

using Verb = boost::beast::http::verb;

// A larger body would keep the connections' thread from the others for longer than a hand-over takes.
constexpr int64_t kQuickJsonBytes = 16 << 10, kQuickBodyBytes = 256 << 10;

bool names_compression(std::string_view codings) {
  bool is_compressed = false;
  for (std::string_view rest = codings; !rest.empty();) {
    const std::string_view name = take_item(rest, ',');
    const std::optional<Coding> coding = coding_named(name);
    if (name.empty() || coding == Coding::identity) continue;
    if (!coding || std::exchange(is_compressed, true))
      throw Refusal(Status::wrong_encoding, "Content-Encoding: expected gzip or deflate, found {:.100?}", codings);
  }
  return is_compressed;
}

}  // namespace

size_t Exchange::read_head(std::string_view bytes) {
  const size_t used = parser_.read_head(bytes);
  if (used > 0) admit();
  return used;
}

void Exchange::admit() {
  const Verb method = head().method;
  route_ = Route::of(head().path);
  if (route_.action == Route::Action::infer) model_name_ = route_.model;
  if (!route_.is_health()) owner_ = service_.tokens.owner_of(head().authorization);
  if (method == Verb::options && head().path == "*") return;
  if (route_.action == Route::Action::none)
    throw Refusal(Status::not_found, "there is nothing at {:.200?}; models are at /v2/models/NAME", head().path);
  if (route_.takes_post() ? method != Verb::post : method != Verb::get && method != Verb::head)
    throw Refusal(Status::wrong_method, "expected {}, found {}", route_.takes_post() ? "POST" : "GET",
                  std::string_view(to_string(method)));
  if (route_.takes_post()) admit_body();
}

void Exchange::admit_body() {
  const Limits& limits = service_.limits;
  if (model_name_) {
    service_.models.find(route_.model, "");
    if (is_surplus_)
      throw Refusal(Status::unavailable, "{} connections are open, which is the limit (--max-connections)",
                    limits.connections);
  } else if (route_.action != Route::Action::index) {
    service_.expect_model_control();
  }
  is_compressed_ = names_compression(head().content_encoding);
  if (head().is_multipart) throw Refusal(Status::wrong_encoding, "expected JSON as the body, found a multipart form");
  const int64_t capacity = head().length.value_or(limits.body);
  if (capacity > limits.body)
    throw Refusal(Status::too_large, "the body has {} bytes, which is past the limit of {} (--max-body)", capacity,
                  limits.body);
  place_.emplace(service_.admission, capacity);
  body_.emplace(capacity, head().json_length);
}

bool Exchange::begin() {
  if (!body_) {
    respond(route_.action == Route::Action::none ? HttpResponse{.text = "{}", .headers = "Allow: GET, HEAD, POST\r\n"}
                                                 : look_up(service_, route_));
    return false;
  }
  const int64_t size = std::ssize(body_->bytes());
  if (!head().length) place_->resize(size);
  if (model_name_ && !is_compressed_ && size <= kQuickBodyBytes && head().json_length.value_or(size) <= kQuickJsonBytes)
    return act_on_body();
  service_.decoders.add([this, self = std::shared_ptr<Job>(shared_from_this())] {
    try {
      deadline = arrival_deadline();
      expect_wanted(Clock::now());
      if (act_on_body()) service_.scheduler.submit({&self, 1});
    } catch (const std::exception&) {
      fail(std::current_exception());
    }
  });
  return false;
}

bool Exchange::act_on_body() {
  if (is_compressed_) {
    const std::string plain = inflated(body_->bytes(), service_.limits.body);
    place_->resize(std::ssize(plain));
    body_.emplace(std::ssize(plain), head().json_length).append(plain);
  }
  if (model_name_) {
    prepare(parse_json_request(body_->split(), route_.model), route_.version, owner_);
    body_.reset();  // The tensors keep what they borrow.
    return true;
  }
  if (route_.action == Route::Action::index) {
    respond(index_response(service_, parse_json_index_request(body_->bytes())));
    return false;
  }
  check_json_control_request(body_->bytes());
  service_.control(route_.action == Route::Action::load ? Service::Control::load : Service::Control::unload,
                   route_.model, [self = shared_from_this()](const std::exception_ptr& failure) {
                     failure ? self->fail(failure) : self->respond({.text = "{}"});
                   });
  return false;
}

void Exchange::respond(HttpResponse response) {
  response_ = std::move(response);
  deliver(nullptr);
}

void Exchange::encode(const Answer& answer) {
  response_ = infer_response(answer);
  compress_if_wanted(response_, head().accept_encoding);
}

void Exchange::deliver(const Failure* failure) {
  if (failure) response_ = error_response(failure->status, failure->message);
  if (response_.status == Status::unauthorized) response_.add_header("WWW-Authenticate", "Bearer");
  if (response_.status == Status::wrong_method)
    response_.add_header("Allow", route_.takes_post() ? "POST" : "GET, HEAD");
  std::exchange(on_response_, nullptr)();
}

}  // namespace pliant::server
