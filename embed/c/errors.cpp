#include "embed/c/errors.h"

namespace pliant::c {
namespace {

pliant_status report(ErrorCode code, const char* message) {
  return pliant_fail(static_cast<pliant_status>(code), message);
}

}  // namespace

pliant_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.code(), error.what());
  } catch (const StatusError& error) {
    return pliant_fail(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return report(ErrorCode::limit, "out of memory");
  } catch (const std::exception& error) {
    return report(ErrorCode::internal, error.what());
  } catch (...) {
    return report(ErrorCode::run, "a host function threw something that is no std::exception");
  }
}

void refuse_null(const char* parameter) { throw Error(ErrorCode::usage, "`{}` must not be NULL", parameter); }

}  // namespace pliant::c
