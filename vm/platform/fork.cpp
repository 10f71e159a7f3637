#include "vm/platform/fork.h"

#include <pthread.h>

namespace pliant {
namespace {

uint32_t depth = 0;  // Changes only while the process has one thread.

// Not at first use, where a fork could leave the guard of a static variable locked.
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });

}  // namespace

uint32_t fork_depth() { return depth; }

}  // namespace pliant
