#pragma once

#include <optional>

#include "serialize/files.h"

namespace pliant::server {

// Says where the JSON of a request or a response ends, if binary tensors follow it.
inline constexpr std::string_view kJsonLengthHeader = "Inference-Header-Content-Length";

struct Body {
  std::string_view json;
  SharedBytes binary;  // Starts on a multiple of kAlignment, and its owner keeps `json` too.
};

// The body of a request, as it arrives. Its methods throw refusals.
class IncomingBody {
 public:
  IncomingBody(int64_t capacity, std::optional<int64_t> json_length);

  void append(std::string_view piece);
  std::string_view bytes() const { return {start_, static_cast<size_t>(size_)}; }
  Body split() const;

 private:
  int64_t capacity_, size_ = 0;
  std::optional<int64_t> json_length_;
  std::shared_ptr<void> memory_;
  char* start_;
};

}  // namespace pliant::server
