#pragma once

#include <filesystem>
#include <map>

#include "server/models/config_file.h"

namespace pliant::server {

// What there is to load under one name.
struct ModelFiles {
  std::map<int64_t, std::filesystem::path> versions;  // Those that the configuration chooses.
  wire::ModelConfig config;
  std::map<std::string, std::vector<std::string>> labels;  // By output.
};

// A model repository: NAME/VERSION/model.onnx, and perhaps NAME/config.pbtxt. No path that it gives or reads leads out
// of the folder, through a name or through a link.
class ModelFolder {
 public:
  explicit ModelFolder(std::filesystem::path root) : root_(std::move(root)) {}

  std::vector<std::string> names() const;
  bool has(std::string_view name) const;
  // Prints a warning for the fields of the configuration that have no effect.
  ModelFiles read(const std::string& name) const;

 private:
  std::filesystem::path inside(const std::filesystem::path& folder, const std::string& name) const;
  std::string read_text(const std::filesystem::path& folder, const std::string& name) const;
  wire::ModelConfig read_config(const std::filesystem::path& folder, const std::string& model) const;
  std::filesystem::path model_file(const std::filesystem::path& version, const wire::ModelConfig& config) const;

  std::filesystem::path root_;  // It may be a link that is switched to another folder, so it is resolved at each use.
};

}  // namespace pliant::server
