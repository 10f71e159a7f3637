#include "server/protocol/body.h"

#include <algorithm>

#include "server/core/refusal.h"
#include "vm/core/tensor.h"

namespace pliant::server {

IncomingBody::IncomingBody(int64_t capacity, std::optional<int64_t> json_length)
    : capacity_(capacity), json_length_(json_length) {
  // The body is placed so that its binary part is aligned, and the model can read tensors where they arrive.
  const int64_t padding = (kAlignment - json_length_.value_or(0) % kAlignment) % kAlignment;
  memory_ = allocate_bytes(padding + capacity_);
  start_ = static_cast<char*>(memory_.get()) + padding;
}

void IncomingBody::append(std::string_view piece) {
  if (std::ssize(piece) > capacity_ - size_)
    throw Refusal(Status::too_large, "the body is past the limit of {} bytes (--max-body)", capacity_);
  size_ = std::ranges::copy(piece, start_ + size_).out - start_;
}

Body IncomingBody::split() const {
  if (size_ == 0) throw Refusal(Status::bad_request, "expected a JSON object as the body, found nothing");
  if (json_length_ == 0)
    throw Refusal(Status::bad_request, "{} is 0, but a raw tensor needs JSON before it", kJsonLengthHeader);
  const int64_t json_length = json_length_.value_or(size_);
  if (json_length > size_)
    throw Refusal(Status::bad_request, "{} is {}, but the body has {} bytes", kJsonLengthHeader, json_length, size_);
  return {.json = bytes().substr(0, json_length), .binary = {bytes().substr(json_length), memory_}};
}

}  // namespace pliant::server
