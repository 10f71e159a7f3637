#pragma once

#include <map>

#include "serialize/files.h"
#include "serialize/zip.h"

namespace pliant::torch_import {

// The zip that PyTorch saves a model in. Names leave out its one root folder.
class Archive {
 public:
  static constexpr int64_t kMaxDescriptionBytes = int64_t{1} << 28;

  explicit Archive(SharedBytes file);

  bool has(std::string_view name) const { return entries_.contains(name); }
  std::vector<std::string> names_in(std::string_view folder) const;
  // Code, a graph or a pickle.
  std::string description(const std::string& name) const { return read(name, kMaxDescriptionBytes); }
  // The elements of tensors. Each is read once, so tied weights stay one.
  std::shared_ptr<const std::string> storage(const std::string& name);

 private:
  std::string read(const std::string& name, int64_t limit) const;

  SharedBytes file_;
  ZipReader zip_;
  std::map<std::string, size_t, std::less<>> entries_;
  std::map<std::string, std::shared_ptr<const std::string>> storages_;
};

}  // namespace pliant::torch_import
