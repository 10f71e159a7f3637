#pragma once

#include <optional>
#include <string>

namespace pliant::server {

// The bearer token that requests must show. It is never on the command line, where other users could read it.
class Token {
 public:
  // From the file, or else from PLIANT_TOKEN, or none. Throws a usage error for one that no client could send.
  explicit Token(const std::optional<std::string>& file);

  bool is_required() const { return !secret_.empty(); }
  // Its time does not depend on how much of the token is right.
  bool admits(std::string_view authorization) const;

 private:
  std::string secret_;
};

}  // namespace pliant::server
