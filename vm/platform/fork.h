#pragma once

#include <cstdint>

namespace pliant {

// How many forks lie between the process that loaded Pliant and this one. A child has only the thread that forked, so
// whatever was claimed at another depth may be half changed, and will never be given back.
uint32_t fork_depth();

}  // namespace pliant
