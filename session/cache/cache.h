#pragma once

#include <array>

#include "serialize/digest.h"
#include "session/cache/private_folder.h"
#include "session/cache/settings.h"
#include "vm/program/program.h"

namespace pliant {

// Programs on disk, by key. Any number of threads and processes may use one folder at once, without locks: an entry
// appears whole or not at all, and equal keys have equal entries. Trouble with the disk is never an error.
class Cache {
 public:
  static constexpr size_t kMaxEntries = 4096;  // Each store lists them all.

  // Nothing if the cache is off, or its folder cannot be made or trusted.
  static std::optional<Cache> open(const CacheSettings& settings);
  // The same for a cache that is on, but throws a file error that says why it cannot work.
  static Cache make(const CacheSettings& settings);

  std::string key_of(const Blob& bytes) const { return secret_hash(bytes, secret_); }
  // Nothing if the entry is missing, damaged or not to be trusted.
  std::optional<Program> find(const std::string& key) const;
  // Then removes the other entries that were used longest ago, until the rest are within the limits.
  void store(const std::string& key, Program program) const;
  // The entry that has the same bytes as `original`, whose key_of is `key`. It is made if need be, and stays readable
  // when it is evicted. Nothing if that fails.
  std::optional<Blob> copy_of(const Blob& original, const std::string& key) const;

 private:
  explicit Cache(CacheSettings settings);

  CacheSettings settings_;
  // Random, so that nobody can make a model whose key is that of another.
  std::array<char, kHashSecretBytes> secret_{};
};

// The folder's entries. Other files in it are never touched.
std::vector<PrivateFolder::File> cache_entries(const PrivateFolder& folder);

}  // namespace pliant
