#pragma once

#include "vm/core/error.h"

namespace pliant::server {

enum class Status : uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  not_found = 404,
  wrong_method = 405,
  too_slow = 408,
  conflict = 409,
  too_large = 413,
  long_target = 414,
  wrong_encoding = 415,
  bug = 500,
  not_implemented = 501,
  unavailable = 503,
  wrong_version = 505,
};

// A failure whose HTTP status does not follow from an ErrorCode.
class Refusal : public Error {
 public:
  template <typename... Args>
  Refusal(Status status, fmt::format_string<Args...> format, Args&&... args)
      : Error(ErrorCode::input, format, std::forward<Args>(args)...), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace pliant::server
