#pragma once

#include <onnxruntime_c_api.h>

#include <stdexcept>
#include <string_view>

namespace pliant::ort {

// A failure for which ONNX Runtime has a code that no ErrorCode stands for.
struct StatusError : std::runtime_error {
  StatusError(OrtErrorCode status, const char* message) : std::runtime_error(message), code(status) {}

  OrtErrorCode code;
};

// These never give null, which would mean success, even when there is no memory.
OrtStatus* new_status(OrtErrorCode code, std::string_view entry, std::string_view message) noexcept;
OrtStatus* status_of_current_exception(std::string_view entry) noexcept;
OrtStatus* not_implemented(std::string_view entry) noexcept;

void add_status_entries(OrtApi& api);

}  // namespace pliant::ort
