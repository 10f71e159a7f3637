#include "session/cache/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "vm/core/error.h"

namespace pliant {
namespace {

// A set-user-ID program gets none.
std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

std::filesystem::path chosen_folder() {
  std::error_code no_working_folder;
  if (const std::string own = variable("PLIANT_CACHE_DIR"); !own.empty())
    return std::filesystem::absolute(own, no_working_folder);
  // The XDG Base Directory Specification says to ignore a relative path.
  if (const std::filesystem::path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "pliant";
  if (const std::filesystem::path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "pliant";
  return {};
}

// As on the command line, every unit is a power of 1024.
int64_t parse_limit(const std::string& text) {
  int64_t number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string unit(end);
  std::erase(unit, ' ');
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const bool is_unit = power != std::string_view::npos &&
                       (unit.size() <= 1 || (power > 0 && (unit.substr(1) == "b" || unit.substr(1) == "ib")));
  if (status != std::errc() || !is_unit || number < 0 || number > (INT64_MAX >> (10 * power)))
    throw Error(ErrorCode::usage,
                "PLIANT_CACHE_LIMIT: expected a whole number and perhaps a unit, such as 512MiB, or 0 for no cache, "
                "found {:?}",
                text);
  return number << (10 * power);
}

}  // namespace

CacheSettings cache_settings() {
  CacheSettings settings{.folder = chosen_folder()};
  if (const std::string limit = variable("PLIANT_CACHE_LIMIT"); !limit.empty()) settings.limit = parse_limit(limit);
  return settings;
}

}  // namespace pliant
