#pragma once

#include <exception>

#include "vm/core/error.h"

namespace pliant::server {

enum class Status : uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  too_slow = 408,
  conflict = 409,
  too_large = 413,
  long_target = 414,
  wrong_encoding = 415,
  abandoned = 499,  // The client has gone. Only the metrics show it.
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

// What a client is told of an exception.
struct Failure {
  explicit Failure(const std::exception_ptr& cause);

  Status status = Status::bug;
  bool is_timeout = false;
  std::string message;  // In UTF-8, and of a bounded length.
};

}  // namespace pliant::server
