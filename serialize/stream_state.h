#pragma once

#include <string>
#include <string_view>

#include "vm/stream/stream.h"

// A stream's state as bytes, which docs/file-format.md specifies.
namespace pliant {

// Throws a limit error if the state is near 2 GiB or more.
std::string save_state(const Stream& stream);

// Throws a file error if the bytes are damaged, and an input error if they were saved from a model with other inputs,
// pairs or weights. The stream is then unchanged.
void restore_state(Stream& stream, std::string_view bytes);

}  // namespace pliant
