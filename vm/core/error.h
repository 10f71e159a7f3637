#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace pliant {

// Whose fault a failure is. Numbers are permanent: the C API returns them.
enum class ErrorCode : uint8_t {
  usage = 1,         // An option or argument makes no sense.
  file = 2,          // A file cannot be read or written, or is damaged.
  model = 3,         // The model is invalid.
  unsupported = 4,   // The model is valid, but uses something that Pliant lacks.
  unknown_rank = 5,  // An input has no declared rank, and none was given.
  input = 6,         // An input does not match the signature.
  run = 7,           // A check inside the model failed on these inputs.
  limit = 8,         // A limit on size, memory or depth was passed.
  timeout = 9,
  cancelled = 10,
  internal = 11,  // A bug in Pliant.
};

class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args)
      : Error(code, format.get(), fmt::format_args(fmt::make_format_args(args...)), 0) {}

  ErrorCode code() const { return code_; }

  // The same failure, with "place: " before its message.
  Error within(std::string_view place) const;

 private:
  Error(ErrorCode code, fmt::string_view format, fmt::format_args args, int);

  ErrorCode code_;
};

// Throws an internal error unless `condition` holds. For Pliant's own invariants, never for bad input.
inline void ensure(bool condition, const char* invariant) {
  if (!condition) throw Error(ErrorCode::internal, "this is a bug in Pliant, please report it: {}", invariant);
}

}  // namespace pliant
