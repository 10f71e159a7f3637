#pragma once

#include <pliant.h>

#include <memory>

#include "vm/core/error.h"
#include "vm/run/executable.h"

struct pliant_model {
  std::shared_ptr<const pliant::Executable> executable;
};

namespace pliant::c {

// A failure that only the C API has, so that it has no ErrorCode.
struct BufferError : std::runtime_error {
  BufferError(pliant_status number, const std::string& message) : std::runtime_error(message), status(number) {}

  pliant_status status;
};

inline const pliant_port* handle_of(const std::vector<Port>& ports, size_t index) {
  return index < ports.size() ? reinterpret_cast<const pliant_port*>(&ports[index]) : nullptr;
}

HostFunction host_function(pliant_function function, void* user_data);
HostFunction host_function(pliant_value_function function, void* user_data);

// Records the exception being handled as this thread's last error.
pliant_status report_current_exception() noexcept;

// Runs `body`, and lets no exception into C.
template <typename Body>
pliant_status guarded(const Body& body) noexcept {
  try {
    body();
    return PLIANT_OK;
  } catch (...) {
    return report_current_exception();
  }
}

[[noreturn]] void refuse_null(const char* parameter);

template <typename T>
T* required(T* pointer, const char* parameter) {
  if (!pointer) refuse_null(parameter);
  return pointer;
}

// Stores the new handle that `make` returns, or NULL if it fails.
template <typename Handle, typename Make>
pliant_status create(Handle** result, const char* parameter, const Make& make) noexcept {
  return guarded([&] {
    *required(result, parameter) = nullptr;
    *result = new Handle(make());  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` catches it.
  });
}

}  // namespace pliant::c
