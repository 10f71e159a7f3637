#include "server/core/refusal.h"

#include "server/core/json_text.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestMessage = 2000;  // A message may quote the request, and gRPC sends it as a header.

Status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::limit: return Status::too_large;
    case ErrorCode::timeout: return Status::unavailable;
    case ErrorCode::cancelled: return Status::abandoned;
    case ErrorCode::internal: return Status::bug;
    default: return Status::bad_request;
  }
}

}  // namespace

Failure::Failure(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const Refusal& refusal) {
    status = refusal.status();
    message = refusal.what();
  } catch (const Error& error) {
    status = status_of(error.code());
    is_timeout = error.code() == ErrorCode::timeout;
    message = error.what();
  } catch (const std::bad_alloc&) {
    status = Status::unavailable;
    message = "out of memory";
  } catch (const std::exception& error) {
    message = fmt::format("this is a bug in Pliant, please report it: {}", error.what());
  }
  message = as_utf8(message.substr(0, kLongestMessage));
}

}  // namespace pliant::server
