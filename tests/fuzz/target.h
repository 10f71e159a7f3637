#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "vm/core/error.h"

// What libFuzzer calls with each input. An exception that leaves it is a finding.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);  // NOLINT(readability-identifier-naming)

namespace pliant {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Whether `read` takes its input. The only right way to refuse one is an Error that does not blame Pliant.
template <typename Read>
bool accepts(Read read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
    return false;
  }
}

}  // namespace pliant
