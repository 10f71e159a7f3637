#include "server/protocol/body.h"

#include <strings.h>

#include <algorithm>
#include <charconv>

#include "vm/core/tensor.h"

namespace pliant::server {
namespace {

constexpr std::string_view kMultipart = "multipart/";

std::optional<int64_t> length_in(const HttpRequest& request, const char* header) {
  const std::optional<std::string> text = request.header(header);
  if (!text) return std::nullopt;
  int64_t length = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), length);
  if (error != std::errc() || end != text->data() + text->size() || length < 0)
    throw Refusal(Status::bad_request, "{}: expected a number of bytes, found {:?}", header, *text);
  return length;
}

}  // namespace

IncomingBody::IncomingBody(const HttpRequest& request, int64_t limit)
    : request_(request), json_length_(length_in(request, kJsonLengthHeader)) {
  if (const auto encoding = request.header("Content-Encoding"))
    throw Refusal(Status::wrong_encoding, "expected a body that is not compressed, found Content-Encoding {:?}",
                  *encoding);
  if (strncasecmp(request.header("Content-Type").value_or("").c_str(), std::to_address(kMultipart.begin()),
                  kMultipart.size()) == 0)
    throw Refusal(Status::wrong_encoding, "expected JSON as the body, found a multipart form");
  if (json_length_ == 0)
    throw Refusal(Status::bad_request, "{} is 0, but a raw tensor needs JSON before it", kJsonLengthHeader);
  const bool is_chunked = request.header("Transfer-Encoding").has_value();
  capacity_ = is_chunked ? limit : length_in(request, "Content-Length").value_or(0);
  if (capacity_ > limit)
    throw Refusal(Status::too_large, "the body has {} bytes, which is past the limit of {} (--max-body)", capacity_,
                  limit);
  if (capacity_ == 0) throw Refusal(Status::bad_request, "expected a JSON object as the body, found nothing");
}

Body IncomingBody::read(Clock::time_point deadline) const {
  // The body is placed so that its binary part is aligned, and the model can read tensors where they arrive.
  const int64_t padding = (kAlignment - json_length_.value_or(0) % kAlignment) % kAlignment;
  const std::shared_ptr<void> memory = allocate_bytes(padding + capacity_);
  char* const start = static_cast<char*>(memory.get()) + padding;
  int64_t size = 0;
  bool fits = true;
  const bool is_whole = request_.read_body([&](std::string_view piece) {
    fits = std::ssize(piece) <= capacity_ - size;
    if (fits) size = std::ranges::copy(piece, start + size).out - start;
    return fits && Clock::now() < deadline;
  });
  if (!fits) throw Refusal(Status::too_large, "the body is past the limit of {} bytes (--max-body)", capacity_);
  if (!is_whole) throw Refusal(Status::too_slow, "the body broke off, or took too long, after {} bytes", size);

  const int64_t json_length = json_length_.value_or(size);
  if (json_length > size)
    throw Refusal(Status::bad_request, "{} is {}, but the body has {} bytes", kJsonLengthHeader, json_length, size);
  return {.json = {start, start + json_length}, .binary = {{start + json_length, start + size}, memory}};
}

}  // namespace pliant::server
