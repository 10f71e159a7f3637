#include "embed/ort/status.h"

#include "vm/core/error.h"

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace pliant::ort {
namespace {

OrtStatus out_of_memory{ORT_FAIL, "out of memory"};

OrtErrorCode code_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::usage:
    case ErrorCode::input: return ORT_INVALID_ARGUMENT;
    case ErrorCode::file: return ORT_INVALID_PROTOBUF;
    case ErrorCode::model: return ORT_INVALID_GRAPH;
    case ErrorCode::unsupported: return ORT_NOT_IMPLEMENTED;
    case ErrorCode::internal: return ORT_RUNTIME_EXCEPTION;
    default: return ORT_FAIL;
  }
}

}  // namespace

OrtStatus* new_status(OrtErrorCode code, std::string_view entry, std::string_view message) noexcept {
  try {
    return new OrtStatus{code, entry.empty() ? std::string(message) : fmt::format("{}: {}", entry, message)};
  } catch (const std::exception&) {
    return &out_of_memory;
  }
}

OrtStatus* status_of_current_exception(std::string_view entry) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return new_status(code_for(error.code()), entry, error.what());
  } catch (const StatusError& error) {
    return new_status(error.code, entry, error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return new_status(ORT_RUNTIME_EXCEPTION, entry, error.what());
  } catch (...) {
    return new_status(ORT_RUNTIME_EXCEPTION, entry, "an allocator threw something that is no std::exception");
  }
}

OrtStatus* not_implemented(std::string_view entry) noexcept {
  return new_status(ORT_NOT_IMPLEMENTED, entry, "Pliant, which stands in for ONNX Runtime, does not implement this");
}

void add_status_entries(OrtApi& api) {
  api.CreateStatus = [](OrtErrorCode code, const char* message) noexcept {
    return new_status(code, "", message ? message : "");
  };
  api.GetErrorCode = [](const OrtStatus* status) noexcept { return status ? status->code : ORT_OK; };
  api.GetErrorMessage = [](const OrtStatus* status) noexcept { return status ? status->message.c_str() : ""; };
  api.ReleaseStatus = [](OrtStatus* status) {
    if (status != &out_of_memory) delete status;
  };
}

}  // namespace pliant::ort
