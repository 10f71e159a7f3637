#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pliant {

// What precedes the elements in a .npy file, as numpy.lib.format specifies it.
struct NpyHeader {
  std::string descr;  // Byte order, kind and width, such as "<f4".
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads a header of version 1.0, 2.0 or 3.0, and removes it from `bytes`. Throws a file error.
NpyHeader take_npy_header(std::string_view& bytes);

std::string npy_header_bytes(const NpyHeader& header);

}  // namespace pliant
