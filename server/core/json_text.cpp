#include "server/core/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace pliant::server {

using Json = nlohmann::json;

std::string json_string(std::string_view text) {
  // Nearly all names need no escape, and the library takes long to set up.
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return '"' + std::string(text) + '"';
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::string> exact_json_string(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return std::nullopt;
  }
}

std::string as_utf8(std::string_view text) { return Json::parse(json_string(text)); }

}  // namespace pliant::server
