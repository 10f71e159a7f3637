#pragma once

#include <optional>

#include "serialize/blob.h"

namespace pliant {

// A folder that only this user can write to. Its files hold machine code, so whoever else could would run their code as
// this user.
class PrivateFolder {
 public:
  struct File {
    std::string name;
    int64_t size;
    std::pair<int64_t, int64_t> last_use;  // Seconds and nanoseconds.
  };

  // Throws a file error that says why, if it is missing or someone else could write to it.
  explicit PrivateFolder(std::filesystem::path path);
  // The same, after making whatever is missing of it, for this user alone.
  static PrivateFolder make(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::vector<File> files() const;
  // Nothing if there is no such file. Throws if someone else could have written it.
  std::optional<Blob> open(const std::string& name) const;
  // Whether there is such a file, and `open` will always refuse it.
  bool refuses(const std::string& name) const;
  void mark_used(const std::string& name) const;
  // Gives `from` the name `to` unless that is taken, and removes `from` either way.
  void rename_if_first(const std::string& from, const std::string& to) const;
  bool remove(const std::string& name) const;
  // Whether a new file of that size would leave the disk with as much again, and the process within its limits.
  bool has_room_for(uint64_t size) const;

 private:
  std::filesystem::path path_;
  Descriptor folder_;  // Files are opened through this, so they are in the very folder that was checked.
};

}  // namespace pliant
