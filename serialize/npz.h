#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "vm/program/signature.h"

// numpy's zip archive of .npy files. Errors name the file.
namespace pliant {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// An array of raw bytes takes its type from the port of the same name.
std::vector<NamedTensor> read_npz(const std::filesystem::path& path, std::span<const Port> ports = {});
// The array of the port's name, or else the archive's only one. No other is read.
NamedTensor read_npz_array(const std::filesystem::path& path, const Port& port);

// Of tensors that share a name, the last is kept. The file is written whole or not at all.
void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> tensors);

}  // namespace pliant
