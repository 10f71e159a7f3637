#pragma once

#include <string>
#include <vector>

namespace pliant::server {

// Which of the tokens a request has shown. Without tokens, all requests have the same.
using Owner = size_t;

// The bearer tokens that requests must show. They are never on the command line, where other users could read them.
class Tokens {
 public:
  // One from each line of the files, or else of PLIANT_TOKEN. Throws a usage error for one that no client could send.
  explicit Tokens(const std::vector<std::string>& files);

  bool are_required() const { return !secrets_.empty(); }
  // Throws a refusal for a wrong one. Its time does not depend on how much of a token is right.
  Owner owner_of(std::string_view authorization) const;

 private:
  void add(std::string_view lines, std::string_view source);

  std::vector<std::string> secrets_;
};

}  // namespace pliant::server
