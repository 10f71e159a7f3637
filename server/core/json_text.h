#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pliant::server {

// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
// The same, but nothing if that would change it.
std::optional<std::string> exact_json_string(std::string_view text);
// `text` itself, with the same replacement.
std::string as_utf8(std::string_view text);

}  // namespace pliant::server
