#pragma once

#include <map>
#include <string>

#include "serialize/blob.h"

namespace pliant {

// Opens the files beside an ONNX model that hold the elements of its tensors. They must lie within the model's folder.
// All that it gives for one location is of one version of that file.
class ExternalFiles {
 public:
  explicit ExternalFiles(std::filesystem::path model) : model_(std::move(model)) {}

  Blob operator()(const std::string& location);

 private:
  std::filesystem::path model_;
  // Only the latest stays open, since a model may have more files than a process can keep open.
  std::string latest_location_;
  std::shared_ptr<const InputFile> latest_;
  std::map<std::string, InputFile::Version> versions_;
};

}  // namespace pliant
