#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace pliant::codegen {

// Turns a 64-bit ELF object with one function into the bytes of a MachineCode: the function, then its constants.
// Throws an internal error if the object needs anything else, such as a library function or writable data.
std::vector<uint8_t> link_object(std::string_view object);

}  // namespace pliant::codegen
