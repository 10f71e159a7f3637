#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "server/protocol/body.h"

namespace pliant::server {

inline constexpr size_t kLongestHead = 1 << 16;

// All of a request's head that the server heeds.
struct RequestHead {
  boost::beast::http::verb method = boost::beast::http::verb::unknown;
  std::string path;     // Still with its percent escapes, but without a host or a query.
  bool is_old = false;  // HTTP/1.0.
  bool keeps_alive = false;
  bool expects_continue = false;
  bool is_multipart = false;
  std::optional<int64_t> length;  // Of the body, unless it comes in chunks.
  std::optional<int64_t> json_length;
  std::string authorization, content_encoding, accept_encoding;
};

// Reads one request from the bytes of a connection. Its methods give how many they have used, and throw a refusal for a
// request that cannot be served, or whose end is in doubt.
class RequestParser : private boost::beast::http::basic_parser<true> {
 public:
  RequestParser();

  // Uses nothing until `bytes` hold the whole head.
  size_t read_head(std::string_view bytes);
  // Without a `body`, drops what it reads.
  size_t read_body(std::string_view bytes, IncomingBody* body);

  using basic_parser::is_done;
  const RequestHead& head() const { return head_; }

 private:
  using Text = boost::beast::string_view;
  using Code = boost::beast::error_code;
  using Field = boost::beast::http::field;

  void parse_head(std::string_view text);

  void on_request_impl(boost::beast::http::verb method, Text name, Text target, int version, Code&) override;
  void on_field_impl(Field field, Text name, Text value, Code&) override;
  size_t on_body_impl(Text piece, Code&) override;
  size_t on_chunk_body_impl(uint64_t, Text piece, Code& code) override { return on_body_impl(piece, code); }
  void on_response_impl(int, Text, int, Code&) override {}
  void on_trailer_field_impl(Field, Text, Text, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  void on_chunk_header_impl(uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}

  RequestHead head_;
  std::string transfer_encoding_;
  IncomingBody* body_ = nullptr;
  // What is known of a head that has not all arrived.
  size_t start_ = 0, scanned_ = 0, lines_ = 0;
  bool needs_rewriting_ = false;
};

}  // namespace pliant::server
