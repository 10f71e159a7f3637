#pragma once

#include <pliant.h>

#include "vm/core/error.h"

// How failures reach C. Both libraries have a copy of this.
namespace pliant::c {

// A failure that only the C API has. It is no Error, so nothing on its way rewords it.
struct StatusError : std::runtime_error {
  StatusError(pliant_status number, const std::string& message) : std::runtime_error(message), status(number) {}

  pliant_status status;
};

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
