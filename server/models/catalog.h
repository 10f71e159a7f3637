#pragma once

#include "session/interface/compiler.h"
#include "session/options.h"

namespace pliant::server {

// What to serve. The server reads these files at its start, and again at each reload.
struct Catalog {
  const Compiler& compiler;
  std::map<std::string, std::filesystem::path, std::less<>> files;  // By the name that requests use.
  std::optional<std::filesystem::path> folder;                      // A model repository, in Triton's layout.
  std::map<std::string, SessionOptions> options;                    // By name.
  SessionOptions other_options;                                     // For a model that enters the folder later.
};

}  // namespace pliant::server
