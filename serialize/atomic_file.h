#pragma once

#include <filesystem>
#include <string_view>

#include "serialize/descriptor.h"

namespace pliant {

struct WriteOptions {
  bool is_private = false;  // Only its owner may read it, whatever the umask and the file that it replaces allow.
  bool is_durable = true;   // Off, nothing waits for the disk, so a crash of the system may leave it damaged.
};

// A file that takes the place of `path` in one step, when it is committed. Until then, and after any failure, what
// was at `path` stays whole. Errors name the file.
//
// It grows without a name, so a killed process leaves nothing behind. It has a hidden name only in the moment before it
// replaces another, or on a file system without O_TMPFILE; if it is abandoned then, the next that needs such a name in
// that folder removes it.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path, const WriteOptions& options = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void open_hidden(mode_t mode);
  std::string descriptor_path() const;
  bool link_as(const std::filesystem::path& name) const;
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  bool is_durable_;
  std::filesystem::path target_;  // path_, with links followed.
  std::filesystem::path folder_;
  std::filesystem::path hidden_;  // Empty while it has no such name.
  Descriptor file_;               // Locked, which tells others that it is not abandoned.
};

}  // namespace pliant
