#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "server/http/event_loop.h"
#include "server/http/exchange.h"

namespace pliant::server {

using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// A client's socket, whose requests are served one after another. Only its loop's thread uses it.
//
// It goes on reading while a request runs, because that is how it learns that the client has gone.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(EventLoop& loop, Socket socket, boost::asio::ssl::context* tls, bool is_surplus);

  void start();
  Clock::time_point deadline() const { return deadline_; }
  void give_up();
  void forget_request() { exchange_.reset(); }

 private:
  using Code = boost::system::error_code;
  enum class Phase : uint8_t { head, body, work, reply, linger, closed };

  void read();
  void on_read(Code failure, size_t size);
  void proceed();
  void parse();
  void refuse(const std::exception_ptr& cause);
  void probe();
  void reply();
  void send(std::string_view bytes);
  void write();
  void on_written(Code failure, size_t size);
  void finish_reply();
  void close();

  std::string_view unread() const { return {input_.data() + begin_, end_ - begin_}; }
  void allow(double seconds) { deadline_ = later(Clock::now(), seconds); }

  EventLoop& loop_;
  Socket socket_;
  std::unique_ptr<boost::asio::ssl::stream<Socket&>> tls_;
  bool is_surplus_;
  Phase phase_ = Phase::head;
  Clock::time_point deadline_, linger_end_;
  std::shared_ptr<Exchange> exchange_;

  std::vector<char> input_;
  size_t begin_ = 0, end_ = 0;
  bool is_reading_ = false;
  bool has_input_ended_ = false;

  std::string reply_start_;               // The head of the response, and all of a small one.
  std::vector<std::string_view> output_;  // What is to be sent, from `sent_` on.
  size_t sent_ = 0;
  bool is_writing_ = false;
  bool has_probed_ = false;
};

}  // namespace pliant::server
