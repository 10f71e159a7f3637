#pragma once

#include "ops/library/library_kernel.h"

namespace pliant {

// Null if there is none.
const LibraryKernel* find_library_kernel(std::string_view name);

}  // namespace pliant
