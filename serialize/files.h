#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "serialize/descriptor.h"

namespace pliant {

// Bytes that stay valid, and the same, for as long as `owner` lives.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// The copy is aligned to kAlignment.
SharedBytes copy_bytes(std::string_view bytes);

// A regular file that is open for reading. It is never mapped: a mapping changes when someone writes into the file, and
// ends the process with a signal when the file is cut short. Errors name the file.
class InputFile {
 public:
  using Version = std::array<int64_t, 5>;  // Differs for another file, and after a write.
  static constexpr size_t kStartBytes = 4096;

  explicit InputFile(const std::filesystem::path& path);
  InputFile(std::filesystem::path path, Descriptor opened);

  size_t size() const { return size_; }
  int descriptor() const { return file_.number(); }
  const Version& version() const { return version_; }

  // These throw if the file was written to since it was opened, so all that they give is of one version of it.
  void read_into(std::span<char> buffer, size_t offset) const;
  SharedBytes read(size_t offset, size_t count) const;                 // Aligned to kAlignment.
  void scan(const std::function<void(std::string_view)>& look) const;  // All of it, part by part.
  std::string start() const;                                           // Enough to tell what kind of file it is.
  void expect_version(const Version& expected) const;

 private:
  [[noreturn]] void fail(std::string_view cause) const;

  std::filesystem::path path_;
  Descriptor file_;
  size_t size_ = 0;
  Version version_{};
};

SharedBytes read_file(const std::filesystem::path& path);

// Those that start with `prefix`. None if the folder cannot be read.
std::vector<std::string> names_in_folder(const std::filesystem::path& folder, std::string_view prefix);

// `extension` includes its dot, and matches in capitals too.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

// Throws a file error that names the cause if `bytes` are what a failed download leaves: nothing, a Git LFS pointer
// or a web page.
void refuse_placeholder(std::string_view bytes);

}  // namespace pliant
