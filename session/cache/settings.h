#pragma once

#include <cstdint>
#include <filesystem>

namespace pliant {

struct CacheSettings {
  std::filesystem::path folder;      // Empty if the user has no home.
  int64_t limit = int64_t{8} << 30;  // In bytes. 0 turns the cache off.
};

// From PLIANT_CACHE_DIR or else the user's cache folder, and PLIANT_CACHE_LIMIT. Throws a usage error for a bad limit.
CacheSettings cache_settings();

}  // namespace pliant
