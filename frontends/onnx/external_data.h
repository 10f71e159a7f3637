#pragma once

#include <map>
#include <optional>
#include <string>

#include "frontends/source_model.h"

namespace pliant::onnx_import {

// The files beside a model that hold the elements of its tensors. They must lie within the model's folder.
class ExternalData {
 public:
  explicit ExternalData(SourceModel source) : source_(std::move(source)) {}

  // All that this gives for one location is of one version of its file.
  SharedBytes read(const std::string& location, size_t offset, size_t length);
  const InputFile& open(const std::string& location);  // Until the next call.

 private:
  SourceModel source_;
  // A model may have more files than a process can keep open.
  std::optional<std::pair<std::string, InputFile>> latest_;
  std::map<std::string, InputFile::Version> versions_;
};

}  // namespace pliant::onnx_import
