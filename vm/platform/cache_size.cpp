#include "vm/platform/cache_size.h"

#include <unistd.h>

#include <fstream>

namespace pliant {

int64_t second_level_cache_size() {
  if (const int64_t known = sysconf(_SC_LEVEL2_CACHE_SIZE); known > 0) return known;
  // The C library knows it only on x86. The caches before this one are the first level's two.
  int64_t kibibytes = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index2/size") >> kibibytes;
  return kibibytes << 10;
}

}  // namespace pliant
