#pragma once

#include <functional>

#include "serialize/files.h"

namespace pliant {

// Bytes that lie in memory or in an open file. A file is read in parts, as they are needed, and every read throws if
// the file was written to since it was opened. Copies share the bytes.
class Blob {
 public:
  explicit Blob(const std::filesystem::path& path) : file_(std::make_shared<const InputFile>(path)) {}
  explicit Blob(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {}
  explicit Blob(SharedBytes bytes) : bytes_(std::move(bytes)) {}

  bool is_file() const { return file_ != nullptr; }
  size_t size() const { return file_ ? file_->size() : bytes_.view.size(); }
  std::string start() const;  // Enough to tell what kind of file it is.
  SharedBytes read(size_t offset, size_t count) const;
  SharedBytes read() const { return read(0, size()); }
  // Shows all the bytes to `look`, part by part, without ever holding a whole file.
  void scan(const std::function<void(std::string_view)>& look) const;
  // All the bytes, for keeping: those of a file are a shared_copy.
  SharedBytes keep() const;

 private:
  std::shared_ptr<const InputFile> file_;
  SharedBytes bytes_;
};

}  // namespace pliant
