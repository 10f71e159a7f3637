#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "serialize/files.h"

namespace pliant {

// A model to compile: a file, or what a file held when it was loaded.
struct SourceModel {
  SourceModel(std::filesystem::path path) : path(std::move(path)) {}

  size_t size() const { return content ? content->view.size() : InputFile(path).size(); }
  std::string start() const {
    return content ? std::string(content->view.substr(0, InputFile::kStartBytes)) : InputFile(path).start();
  }
  SharedBytes read() const { return content ? *content : read_file(path); }

  std::filesystem::path path;                                       // For errors, and for finding what is not held.
  std::optional<SharedBytes> content;                               // In place of the file.
  std::optional<std::map<std::string, SharedBytes>> external_data;  // By location, in place of the files beside it.
};

}  // namespace pliant
