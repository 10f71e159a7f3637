#pragma once

#include "serialize/files.h"

namespace pliant {

// The content of `file`, for keeping: nothing that happens to the file changes it. It is aligned to kAlignment.
//
// A large file is copied into a sealed file in memory, which nobody can write to or cut short, and that is mapped.
// Processes of one user that hold the same content map the same copy, which lasts as long as any of them does. Where
// the system allows none of this, the bytes are read into the process's own memory.
SharedBytes shared_copy(const InputFile& file);

}  // namespace pliant
