#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace pliant {

// Bytes that stay valid for as long as `owner` lives.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Maps a regular file for reading. Errors name the file.
SharedBytes map_file(const std::filesystem::path& path);

// `extension` includes its dot, and matches in capitals too.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

// Throws a file error that names the cause if `bytes` are what a failed download leaves: nothing, a Git LFS pointer
// or a web page.
void refuse_placeholder(std::string_view bytes);

// A file that takes the place of `path` in one step, when it is committed. Until then, and after any failure, what
// was at `path` stays whole; so does any mapping of it, afterwards too. Errors name the file.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // path_, with links followed.
  std::filesystem::path temporary_;  // Empty once committed.
  int descriptor_ = -1;
};

}  // namespace pliant
