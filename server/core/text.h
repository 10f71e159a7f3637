#pragma once

#include <algorithm>
#include <string_view>

namespace pliant::server {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Takes what comes before the first `separator` off the front of `text`, and that too. Gives the former, trimmed.
inline std::string_view take_item(std::string_view& text, char separator) {
  const std::string_view item = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(item.size() + 1, text.size()));
  return trimmed(item);
}

inline bool equals_in_any_case(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

inline bool starts_in_any_case(std::string_view text, std::string_view prefix) {
  return equals_in_any_case(text.substr(0, prefix.size()), prefix);
}

}  // namespace pliant::server
