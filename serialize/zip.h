#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace pliant {

// A zip archive in memory, which must outlive this.
class ZipReader {
 public:
  // `kind` is what an error calls the file, such as ".npz file".
  ZipReader(std::string_view bytes, std::string_view kind);

  const std::vector<std::string>& names() const { return names_; }
  // Compares the checksum too. An entry that declares more than `limit` bytes is refused unread.
  std::string read(size_t index, int64_t limit) const;

 private:
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
};

struct ZipEntry {
  std::string name;
  std::string content;
};

// Gives `write` the bytes of an archive of `entries`, not compressed, piece by piece.
void write_zip(const std::vector<ZipEntry>& entries, const std::function<void(std::string_view)>& write);

}  // namespace pliant
