#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "vm/core/tensor.h"

// numpy's file for one array. It has no names for the narrow types but f16, and stores them as raw bytes.
namespace pliant {

// Reads either order of axes and of bytes; text becomes UTF-8. Raw bytes are read as `expected`, if that is a type
// which is stored so. Throws a file error.
Tensor tensor_from_npy(std::string_view bytes, std::optional<DType> expected = std::nullopt);
Tensor read_npy(const std::filesystem::path& path, std::optional<DType> expected = std::nullopt);

std::string tensor_to_npy(const Tensor& tensor);

}  // namespace pliant
