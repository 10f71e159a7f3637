#include "server/protocol/request_head.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>
#include <span>

#include "server/core/refusal.h"

namespace pliant::server {
namespace {

constexpr std::string_view kKnownMethods[] = {"GET",     "HEAD",    "POST",  "PUT",  "DELETE",
                                              "CONNECT", "OPTIONS", "TRACE", "PATCH"};
constexpr std::string_view kIgnoredHeaders[] = {"accept", "range", "upgrade"};
// Their values are lists, in any case and on any number of lines.
constexpr std::string_view kListHeaders[] = {"connection", "content-encoding", "content-length", "expect",
                                             "transfer-encoding"};
constexpr size_t kLongestLength = 18;  // Digits, so that it fits 63 bits.

using HeaderLists = std::map<std::string, std::vector<std::string>>;

bool is_among(const auto& items, std::string_view item) { return std::ranges::count(items, item) > 0; }
bool is_number(std::string_view text) { return !text.empty() && text.find_first_not_of("0123456789") == text.npos; }

std::string in_lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

// Without the space around them, and without those that are empty.
std::vector<std::string> items_in(std::string_view text, char separator) {
  std::vector<std::string> items;
  for (const auto part : std::views::split(text, separator)) {
    const std::string_view item(part.begin(), part.end());
    if (const size_t first = item.find_first_not_of(" \t"); first != item.npos)
      items.emplace_back(item.substr(first, item.find_last_not_of(" \t") + 1 - first));
  }
  return items;
}

// Clients of a proxy send the whole URL (RFC 9112, 3.2.2).
std::string origin_form(const std::string& target) {
  const std::string scheme = in_lower_case(target.substr(0, target.find("://")));
  if (scheme.size() == target.size() || (scheme != "http" && scheme != "https")) return target;
  const std::string rest = target.substr(std::min(target.find_first_of("/?", scheme.size() + 3), target.size()));
  return rest.starts_with('/') ? rest : '/' + rest;
}

struct RequestLine {
  explicit RequestLine(std::string_view line) {
    const std::vector<std::string> words = items_in(line, ' ');
    if (words.size() != 3 || !words[2].starts_with("HTTP/"))
      throw Refusal(Status::bad_request, "expected a method, a target and an HTTP version, found {:.100?}", line);
    if (!words[2].starts_with("HTTP/1.") || !is_number(words[2].substr(7)))
      throw Refusal(Status::wrong_version, "expected HTTP/1.1 or HTTP/1.0, found {:.100?}", words[2]);
    if (!is_among(kKnownMethods, words[0]))
      throw Refusal(Status::not_implemented, "expected the method GET, HEAD or POST, found {:.100?}", words[0]);
    is_old = words[2] == "HTTP/1.0";
    text = fmt::format("{} {} HTTP/1.{}\r\n", words[0], origin_form(words[1]), is_old ? 0 : 1);
  }

  std::string text;
  bool is_old = false;
};

// The library decodes the values of headers as if they were URLs, which would change a token that has a % in it.
std::string with_percent_escaped(std::string_view line, size_t colon) {
  std::string result(line.substr(0, colon));
  for (const char letter : line.substr(colon)) letter == '%' ? result += "%25" : result += letter;
  return result;
}

// RFC 9112, 6.3.
std::string framing_header(const HeaderLists& lists, bool is_old) {
  const auto lengths = lists.find("content-length"), codings = lists.find("transfer-encoding");
  std::string length = "0";
  if (lengths != lists.end()) {
    const std::vector<std::string>& all = lengths->second;
    if (all.empty() || !is_number(all[0]) || std::ranges::count(all, all[0]) != std::ssize(all))
      throw Refusal(Status::bad_request, "Content-Length: expected a number of bytes, found {:.100?}",
                    fmt::to_string(fmt::join(all, ", ")));
    length = all[0].substr(std::min(all[0].find_first_not_of('0'), all[0].size() - 1));
    if (length.size() > kLongestLength) throw Refusal(Status::too_large, "the body is past the limit (--max-body)");
  }
  if (codings == lists.end()) return fmt::format("Content-Length: {}\r\n", length);

  const std::vector<std::string>& all = codings->second;
  if (is_old || length != "0" || all.empty() || all.back() != "chunked")
    throw Refusal(Status::bad_request,
                  "Transfer-Encoding needs HTTP/1.1 and no Content-Length, and must end with chunked");
  if (all.size() > 1)
    throw Refusal(Status::not_implemented, "Transfer-Encoding: expected only chunked, found {:.100?}", all[0]);
  return "Transfer-Encoding: chunked\r\n";
}

}  // namespace

std::string plain_request_head(const std::vector<std::string>& lines) {
  const RequestLine request(lines.at(0));
  std::string head = request.text;
  HeaderLists lists;
  for (const std::string& line : std::span(lines).subspan(1)) {
    const size_t colon = line.find(':');
    if (colon == line.npos) throw Refusal(Status::bad_request, "expected a header, found a line without a colon");
    const std::string name = in_lower_case(line.substr(0, colon));
    if (is_among(kListHeaders, name))
      std::ranges::move(items_in(in_lower_case(line.substr(colon + 1)), ','), std::back_inserter(lists[name]));
    else if (!is_among(kIgnoredHeaders, name))
      head += with_percent_escaped(line, colon) + "\r\n";
  }

  head += framing_header(lists, request.is_old);
  for (const std::string& coding : lists["content-encoding"])
    if (coding != "identity") head += fmt::format("Content-Encoding: {}\r\n", coding);
  if (!request.is_old && is_among(lists["expect"], "100-continue")) head += "Expect: 100-continue\r\n";
  const std::vector<std::string>& options = lists["connection"];
  const bool closes = is_among(options, "close") || (request.is_old && !is_among(options, "keep-alive"));
  return head + (closes ? "Connection: close\r\n\r\n" : "Connection: Keep-Alive\r\n\r\n");
}

}  // namespace pliant::server
