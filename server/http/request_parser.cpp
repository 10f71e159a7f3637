#include "server/http/request_parser.h"

#include <charconv>

#include "server/core/refusal.h"
#include "server/core/text.h"

namespace pliant::server {
namespace {

namespace beast_http = boost::beast::http;

constexpr size_t kLongestLine = 8192, kMostHeaders = 100;
constexpr size_t kLongestLength = 18;  // Digits, so that it fits 63 bits.
constexpr std::string_view kLengthField = "content-length:", kDigits = "0123456789";

// Gives whether the library takes it as it is. A later HTTP/1 counts as 1.1 (RFC 9110, 2.5).
bool check_request_line(std::string_view line) {
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  if (std::ranges::count(line, ' ') != 2 || !version.starts_with("HTTP/"))
    throw Refusal(Status::bad_request, "expected a method, a target and an HTTP version, found {:.100?}", line);
  if (version.size() != 8 || !version.starts_with("HTTP/1.") || kDigits.find(version.back()) == kDigits.npos)
    throw Refusal(Status::wrong_version, "expected HTTP/1.1 or HTTP/1.0, found {:.100?}", version);
  return version.back() <= '1';
}

// What the library would let pass, or call malformed though it is only large.
void check_header_line(std::string_view line) {
  if (line[0] == ' ' || line[0] == '\t') throw Refusal(Status::bad_request, "a header is folded over several lines");
  if (!starts_in_any_case(line, kLengthField)) return;
  std::string_view length = trimmed(line.substr(kLengthField.size()));
  length.remove_prefix(std::min(length.find_first_not_of('0'), length.size()));
  if (length.substr(0, length.find_first_not_of(kDigits)).size() > kLongestLength)
    throw Refusal(Status::too_large, "the body is past the limit (--max-body)");
}

// With CRLF at the end of each line, and a version that the library knows.
std::string in_strict_form(std::string_view head) {
  std::string result;
  while (!head.empty()) {
    const bool is_first = result.empty();
    result += take_item(head, '\n');
    if (is_first) result.back() = std::min(result.back(), '1');
    result += "\r\n";
  }
  return result;
}

// Clients of a proxy send the whole URL (RFC 9112, 3.2.2).
std::string_view path_in(std::string_view target) {
  target = target.substr(0, target.find('?'));
  if (!starts_in_any_case(target, "http://") && !starts_in_any_case(target, "https://")) return target;
  const size_t slash = target.find('/', target.find("//") + 2);
  return slash == target.npos ? "/" : target.substr(slash);
}

// A list may be spread over several lines.
void add_to_list(std::string& list, std::string_view items) { list.append(list.empty() ? "" : ",").append(items); }

}  // namespace

RequestParser::RequestParser() {
  header_limit(2 * kLongestHead);  // The server's own limits come first, and have better messages.
  body_limit(boost::none);
}

size_t RequestParser::read_head(std::string_view bytes) {
  for (;;) {
    const size_t end = bytes.find('\n', scanned_);
    if (std::min(end, bytes.size()) - scanned_ >= kLongestLine)
      throw Refusal(lines_ == 0 ? Status::long_target : Status::bad_request,
                    "a line of the request is past the limit of {} bytes", kLongestLine);
    if (end == bytes.npos && bytes.size() >= kLongestHead)
      throw Refusal(Status::bad_request, "the headers are past the limit of {} bytes", kLongestHead);
    if (end == bytes.npos) return 0;

    std::string_view line = bytes.substr(scanned_, end - scanned_);
    scanned_ = end + 1;
    needs_rewriting_ |= !line.ends_with('\r');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty() && lines_ > 0) break;
    if (line.empty()) {
      start_ = scanned_;  // Empty lines may come before a request (RFC 9112, 2.2).
    } else if (++lines_ == 1) {
      needs_rewriting_ |= !check_request_line(line);
    } else {
      if (lines_ > kMostHeaders + 1)
        throw Refusal(Status::bad_request, "the request is past the limit of {} headers", kMostHeaders);
      check_header_line(line);
    }
  }
  const std::string_view text = bytes.substr(start_, scanned_ - start_);
  needs_rewriting_ ? parse_head(in_strict_form(text)) : parse_head(text);
  return scanned_;
}

void RequestParser::parse_head(std::string_view text) {
  Code failure;
  put(boost::asio::buffer(text), failure);
  if (failure) throw Refusal(Status::bad_request, "the request's head is malformed: {}", failure.message());
  if (!transfer_encoding_.empty() && (head_.is_old || !chunked()))
    throw Refusal(Status::bad_request, "Transfer-Encoding needs HTTP/1.1, and must end with chunked");
  if (chunked() && !equals_in_any_case(transfer_encoding_, "chunked"))
    throw Refusal(Status::not_implemented, "Transfer-Encoding: expected only chunked, found {:.100?}",
                  transfer_encoding_);
  head_.keeps_alive = keep_alive();
  // A list of lengths has passed check_header_line by its first, and the library by their being equal.
  if (!chunked()) head_.length = content_length().value_or(0);
  eager(true);
}

size_t RequestParser::read_body(std::string_view bytes, IncomingBody* body) {
  if (bytes.empty() || is_done()) return 0;
  body_ = body;
  Code failure;
  const size_t used = put(boost::asio::buffer(bytes), failure);
  if (failure && failure != beast_http::error::need_more)
    throw Refusal(Status::bad_request, "the body's chunks are malformed: {}", failure.message());
  if (used == 0 && bytes.size() >= kLongestHead)
    throw Refusal(Status::bad_request, "a chunk's header is past the limit of {} bytes", kLongestHead);
  return used;
}

void RequestParser::on_request_impl(beast_http::verb method, Text name, Text target, int version, Code&) {
  if (method == beast_http::verb::unknown)
    throw Refusal(Status::not_implemented, "expected the method GET, HEAD or POST, found {:.100?}",
                  std::string_view(name));
  head_.method = method;
  head_.path = path_in(target);
  head_.is_old = version == 10;
}

void RequestParser::on_field_impl(Field field, Text name, Text value, Code&) {
  switch (field) {
    case Field::authorization: head_.authorization = value; return;
    case Field::accept_encoding: return add_to_list(head_.accept_encoding, value);
    case Field::content_encoding: return add_to_list(head_.content_encoding, value);
    case Field::transfer_encoding: return add_to_list(transfer_encoding_, value.empty() ? "," : value);
    case Field::content_type: head_.is_multipart = starts_in_any_case(value, "multipart/"); return;
    case Field::expect: head_.expects_continue |= !head_.is_old && equals_in_any_case(value, "100-continue"); return;
    default: break;
  }
  if (!equals_in_any_case(name, kJsonLengthHeader)) return;
  int64_t& length = head_.json_length.emplace();
  const auto [end, error] = std::from_chars(value.begin(), value.end(), length);
  if (error != std::errc() || end != value.end() || length < 0)
    throw Refusal(Status::bad_request, "{}: expected a number of bytes, found {:.100?}", kJsonLengthHeader,
                  std::string_view(value));
}

size_t RequestParser::on_body_impl(Text piece, Code&) {
  if (body_) body_->append(piece);
  return piece.size();
}

}  // namespace pliant::server
