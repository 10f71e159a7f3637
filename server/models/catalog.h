#pragma once

#include "session/interface/compiler.h"
#include "session/options.h"

namespace pliant::server {

// What to serve. The server reads these files at its start, and again at each reload.
struct Catalog {
  struct Model {
    std::filesystem::path path;
    SessionOptions options;
  };

  const Compiler& compiler;
  std::map<std::string, Model> models;  // By the name that requests use.
};

}  // namespace pliant::server
