#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace pliant {

// From one encoding of Unicode to another, where char is UTF-8. Nothing if the text is not valid.
template <typename To, typename From>
std::optional<std::basic_string<To>> transcode(const std::basic_string<From>& text) {
  try {
    // A path is the standard library's one remaining converter.
    return std::filesystem::path(text).string<To>();
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

}  // namespace pliant
