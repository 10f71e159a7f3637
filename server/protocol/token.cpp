#include "server/protocol/token.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "vm/core/error.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestToken = 4096;
constexpr std::string_view kScheme = "Bearer ", kSpaces = " \t\r\n";

// Not read_file, since a secret often comes through a pipe.
std::string read_start(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLongestToken + kSpaces.size(), '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) throw Error(ErrorCode::file, "cannot read {}: {}", path, std::strerror(errno));
  return text;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

}  // namespace

Token::Token(const std::optional<std::string>& file) {
  const char* variable = std::getenv("PLIANT_TOKEN");
  if (!file && !variable) return;
  secret_ = trimmed(file ? read_start(*file) : variable);
  if (secret_.empty() || secret_.size() > kLongestToken ||
      !std::ranges::all_of(secret_, [](char letter) { return letter > ' ' && letter <= '~'; }))
    throw Error(ErrorCode::usage, "{}: expected a token of 1 to {} ASCII characters without spaces, found {}",
                file.value_or("PLIANT_TOKEN"), kLongestToken, secret_.empty() ? "nothing" : "something else");
}

bool Token::admits(std::string_view authorization) const {
  if (!is_required()) return true;
  if (authorization.size() <= kScheme.size() ||
      strncasecmp(std::to_address(authorization.begin()), std::to_address(kScheme.begin()), kScheme.size()) != 0)
    return false;
  const std::string_view given = trimmed(authorization.substr(kScheme.size()));
  volatile unsigned difference = given.size() != secret_.size();  // Volatile, so that the loop cannot end early.
  for (size_t i = 0; i < given.size(); ++i) difference = difference | (given[i] ^ secret_[i % secret_.size()]);
  return difference == 0;
}

}  // namespace pliant::server
