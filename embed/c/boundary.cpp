#include "embed/c/boundary.h"

#include <string>

namespace pliant::c {
namespace {

constexpr const char* kOutOfMemory = "out of memory";

thread_local std::string message_storage;
thread_local const char* last_message = "";

template <typename Code>
pliant_status report(Code code, const char* message) noexcept {
  try {
    last_message = (message_storage = message).c_str();
  } catch (const std::bad_alloc&) {
    last_message = kOutOfMemory;
  }
  return static_cast<pliant_status>(code);
}

}  // namespace

pliant_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.code(), error.what());
  } catch (const BufferError& error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return report(ErrorCode::limit, kOutOfMemory);
  } catch (const std::exception& error) {
    return report(ErrorCode::internal, error.what());
  } catch (...) {
    return report(ErrorCode::run, "a host function threw something that is no std::exception");
  }
}

void refuse_null(const char* parameter) { throw Error(ErrorCode::usage, "`{}` must not be NULL", parameter); }

}  // namespace pliant::c

const char* pliant_last_error() { return pliant::c::last_message; }

const char* pliant_version() { return PLIANT_VERSION; }
