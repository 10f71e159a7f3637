#include "server/protocol/tokens.h"

#include <cstdlib>

#include "server/core/endpoint.h"
#include "server/core/refusal.h"
#include "server/core/text.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestToken = 4096, kLongestTokenFile = 1 << 16;
constexpr std::string_view kScheme = "Bearer ";

bool is_same_secret(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() != secret.size();  // Volatile, so that the loop cannot end early.
  for (size_t i = 0; i < given.size(); ++i) difference = difference | (given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace

Tokens::Tokens(const std::vector<std::string>& files) {
  for (const std::string& file : files) add(read_secret(file, kLongestTokenFile + 1), file);
  if (const char* variable = std::getenv("PLIANT_TOKEN"); variable && files.empty()) add(variable, "PLIANT_TOKEN");
}

void Tokens::add(std::string_view lines, std::string_view source) {
  const auto refuse = [&](std::string_view found) {
    throw Error(ErrorCode::usage,
                "{}: expected on each line a token of 1 to {} ASCII characters without spaces, found {}", source,
                kLongestToken, found);
  };
  if (lines.size() > kLongestTokenFile) refuse(fmt::format("more than {} bytes", kLongestTokenFile));
  if (trimmed(lines).empty()) refuse("nothing");
  while (!lines.empty()) {
    const std::string_view secret = take_item(lines, '\n');
    if (secret.size() > kLongestToken || !std::ranges::all_of(secret, [](char c) { return c > ' ' && c <= '~'; }))
      refuse("something else");
    if (!secret.empty()) secrets_.emplace_back(secret);
  }
}

Owner Tokens::owner_of(std::string_view authorization) const {
  if (!are_required()) return 0;
  std::optional<Owner> owner;
  if (starts_in_any_case(authorization, kScheme))
    for (size_t i = 0; i < secrets_.size(); ++i)
      if (is_same_secret(trimmed(authorization.substr(kScheme.size())), secrets_[i])) owner = i;
  if (owner) return *owner;
  throw Refusal(Status::unauthorized, "expected the header \"Authorization: Bearer TOKEN\" with a token of the server");
}

}  // namespace pliant::server
