#include "server/http/connection.h"

#include <boost/asio/post.hpp>
#include <boost/beast/http/status.hpp>
#include <cstring>

namespace pliant::server {
namespace {

constexpr double kIdleSeconds = 75;  // Longer than proxies usually keep a connection.
constexpr double kStallSeconds = 10, kLingerPauseSeconds = 1;
constexpr size_t kUsualInput = 8192;
constexpr size_t kSmallResponse = 16384;  // Worth a copy to be sent in one piece with its head.
constexpr size_t kPiecesPerWrite = 8;
constexpr std::string_view kReplyStart = "H";

std::string_view http_date() {
  thread_local time_t second = 0;
  thread_local std::array<char, 32> text{};
  if (const time_t now = time(nullptr); std::exchange(second, now) != now) {
    tm parts{};
    strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
  }
  return text.data();
}

}  // namespace

Connection::Connection(EventLoop& loop, Socket socket, boost::asio::ssl::context* tls, bool is_surplus)
    : loop_(loop), socket_(std::move(socket)), is_surplus_(is_surplus) {
  if (tls) tls_ = std::make_unique<boost::asio::ssl::stream<Socket&>>(socket_, *tls);
}

void Connection::start() {
  loop_.add(shared_from_this());
  Code ignored;
  std::ignore = socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
  allow(tls_ ? kStallSeconds : kIdleSeconds);
  if (!tls_) return read();
  tls_->async_handshake(boost::asio::ssl::stream_base::server, [this, self = shared_from_this()](Code failure) {
    if (failure || phase_ == Phase::closed) return close();
    allow(kIdleSeconds);
    read();
  });
}

void Connection::read() {
  if (is_reading_) return;
  const bool is_large = end_ == input_.size() || input_.size() > kUsualInput;
  if (begin_ > 0) std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  // An idle connection holds little, and a large body comes in few reads.
  const bool needs_more = end_ >= kUsualInput || (phase_ == Phase::body && is_large);
  if (const size_t size = needs_more ? kLongestHead : kUsualInput; input_.size() != size) {
    input_.resize(size);
    input_.shrink_to_fit();
  }
  if (end_ == input_.size()) return;  // It is full of later requests.

  is_reading_ = true;
  const auto room = boost::asio::buffer(input_.data() + end_, input_.size() - end_);
  auto then = [self = shared_from_this()](Code failure, size_t size) { self->on_read(failure, size); };
  tls_ ? tls_->async_read_some(room, std::move(then)) : socket_.async_read_some(room, std::move(then));
}

void Connection::on_read(Code failure, size_t size) {
  is_reading_ = false;
  if (phase_ == Phase::closed) return;
  if (failure && failure != boost::asio::error::eof) return close();
  has_input_ended_ = failure.failed();
  end_ += size;
  if (phase_ == Phase::linger) {
    begin_ = end_;
    deadline_ = std::min(linger_end_, later(Clock::now(), kLingerPauseSeconds));
  }
  proceed();
}

void Connection::proceed() {
  try {
    parse();
    if (has_input_ended_ && phase_ == Phase::body) throw Refusal(Status::too_slow, "the body broke off");
  } catch (const std::exception&) {
    if (!exchange_) return close();
    refuse(std::current_exception());
  }
  if (!has_input_ended_) return read();
  if (phase_ == Phase::work) return probe();
  if (phase_ != Phase::reply) close();
}

void Connection::parse() {
  if (phase_ == Phase::head) {
    // A client may end its body with a line break that it does not count.
    if (!exchange_ && unread().size() < kUsualInput && unread().find_first_not_of("\r\n") == std::string_view::npos)
      return;
    if (!exchange_)
      exchange_ = std::make_shared<Exchange>(loop_.service(), is_surplus_, [self = shared_from_this()]() mutable {
        boost::asio::io_context& context = self->loop_.context();
        boost::asio::post(context, [self = std::move(self)] { self->reply(); });
      });
    if (const size_t used = exchange_->read_head(unread())) {
      begin_ += used;
      phase_ = Phase::body;
      if (exchange_->head().expects_continue) send("HTTP/1.1 100 Continue\r\n\r\n");
    }
  } else if (phase_ != Phase::body) {
    return;
  }
  if (phase_ == Phase::body) begin_ += exchange_->read_body(unread());
  if (phase_ == Phase::head || !exchange_->has_arrived()) {
    deadline_ = std::min(exchange_->arrival_deadline(), later(Clock::now(), kStallSeconds));
    return;
  }
  if (deadline_ == exchange_->arrival_deadline() && deadline_ < Clock::now()) return give_up();
  phase_ = Phase::work;
  deadline_ = Clock::time_point::max();
  if (exchange_->begin()) loop_.submit(exchange_);
}

void Connection::give_up() {
  if (!exchange_ || (phase_ != Phase::head && phase_ != Phase::body)) return close();
  refuse(std::make_exception_ptr(
      Refusal(Status::too_slow, "the request stalled, or took too long to arrive (--timeout)")));
}

void Connection::refuse(const std::exception_ptr& cause) {
  phase_ = Phase::work;
  deadline_ = Clock::time_point::max();
  exchange_->fail(cause);
}

// A client that has stopped sending may have gone, or may wait for its answer. Only sending tells which, so this sends
// the byte that every response starts with. A socket that is closed answers it with a reset.
void Connection::probe() {
  if (tls_) return close();
  if (std::exchange(has_probed_, true)) return;
  send(kReplyStart);
  socket_.async_wait(Socket::wait_error, [self = shared_from_this()](Code) {
    if (self->phase_ == Phase::work) self->close();
  });
}

void Connection::reply() {
  if (phase_ == Phase::closed) return exchange_.reset();
  phase_ = Phase::reply;
  const HttpResponse& response = exchange_->response();
  const RequestHead& request = exchange_->head();
  const auto status = static_cast<unsigned>(response.status);
  const std::string_view persistence = exchange_->is_last() ? "Connection: close\r\n"
                                       : request.is_old     ? "Connection: keep-alive\r\n"
                                                            : "";
  fmt::memory_buffer head;
  fmt::format_to(fmt::appender(head),
                 "HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}{}\r\n", status,
                 std::string_view(obsolete_reason(boost::beast::http::int_to_status(status))), http_date(),
                 response.content_type, response.size(), persistence, response.headers);
  reply_start_.assign(head.data(), head.size());

  const size_t first = output_.size();
  output_.emplace_back();
  const bool is_small = response.size() <= kSmallResponse;
  const auto add = [&](std::string_view bytes) {
    if (is_small) reply_start_ += bytes;
    if (!is_small && !bytes.empty()) output_.push_back(bytes);
  };
  if (request.method != boost::beast::http::verb::head) {
    add(response.text);
    for (const SharedBytes& attachment : response.attachments) add(attachment.view);
  }
  output_[first] = std::string_view(reply_start_).substr(std::exchange(has_probed_, false) ? kReplyStart.size() : 0);
  allow(kStallSeconds);
  write();
}

// `bytes` last for ever.
void Connection::send(std::string_view bytes) {
  output_.push_back(bytes);
  write();
}

void Connection::write() {
  if (std::exchange(is_writing_, true)) return;
  std::array<boost::asio::const_buffer, kPiecesPerWrite> pieces;
  for (size_t i = 0; i < pieces.size() && sent_ + i < output_.size(); ++i)
    pieces[i] = boost::asio::buffer(output_[sent_ + i]);
  auto then = [self = shared_from_this()](Code failure, size_t size) { self->on_written(failure, size); };
  tls_ ? tls_->async_write_some(pieces, std::move(then)) : socket_.async_write_some(pieces, std::move(then));
}

void Connection::on_written(Code failure, size_t size) {
  is_writing_ = false;
  if (failure || phase_ == Phase::closed) return close();
  for (; sent_ < output_.size() && size >= output_[sent_].size(); ++sent_) size -= output_[sent_].size();
  if (sent_ < output_.size()) {
    output_[sent_].remove_prefix(size);
    if (phase_ == Phase::reply) allow(kStallSeconds);
    return write();
  }
  output_.clear();
  sent_ = 0;
  if (phase_ == Phase::reply) finish_reply();
}

void Connection::finish_reply() {
  const bool is_last = exchange_->is_last();
  exchange_->leave();
  exchange_.reset();
  phase_ = is_last ? Phase::linger : Phase::head;
  allow(is_last ? kLingerPauseSeconds : kIdleSeconds);
  if (is_last) {
    // Closing with bytes unread would reset the connection, and the client could lose the response (RFC 9112, 9.6).
    Code ignored;
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
    begin_ = end_;
    linger_end_ = later(Clock::now(), kStallSeconds);
  }
  proceed();
}

void Connection::close() {
  const Phase phase = std::exchange(phase_, Phase::closed);
  if (phase == Phase::closed) return;
  Code ignored;
  std::ignore = socket_.close(ignored);
  // The request goes with the connection, or when `reply` is called.
  if (exchange_) exchange_->is_cancelled = true;
  if (exchange_ && (phase == Phase::head || phase == Phase::body))
    exchange_->fail(std::make_exception_ptr(Error(ErrorCode::cancelled, "the client has gone")));
  loop_.remove(shared_from_this());
}

}  // namespace pliant::server
