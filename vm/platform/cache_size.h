#pragma once

#include <cstdint>

namespace pliant {

// The bytes in a core's second-level cache, or 0 if the system does not say.
int64_t second_level_cache_size();

}  // namespace pliant
