#pragma once

#include "server/core/clock.h"
#include "server/protocol/http.h"

namespace pliant::server {

// Says where the JSON of a request or a response ends, if binary tensors follow it.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

struct Body {
  std::string_view json;
  SharedBytes binary;  // Starts on a multiple of kAlignment, and its owner keeps `json` too.
};

// The body of an inference request, before it is read. Both steps throw refusals.
class IncomingBody {
 public:
  // Looks only at the headers.
  IncomingBody(const HttpRequest& request, int64_t limit);

  int64_t capacity() const { return capacity_; }  // The bytes that `read` will take.
  Body read(Clock::time_point deadline) const;

 private:
  const HttpRequest& request_;
  int64_t capacity_ = 0;
  std::optional<int64_t> json_length_;
};

}  // namespace pliant::server
