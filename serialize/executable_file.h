#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "serialize/atomic_file.h"
#include "serialize/blob.h"
#include "vm/program/program.h"

// The .pliant file, which docs/file-format.md specifies.
namespace pliant {

inline constexpr uint32_t kFormatVersion = 1;

struct LoadOptions {
  bool check_weights = true;  // Off, their checksum is not computed, and damage to one goes unnoticed.
};

// Whether bytes that begin with `start` have the magic number.
bool is_executable(std::string_view start);

// The same program gives the same bytes. The file is written whole or not at all.
void save_program(const Program& program, const std::filesystem::path& path, const WriteOptions& options = {});
std::string program_to_bytes(const Program& program);
uint64_t saved_size(const Program& program);

// The constants borrow `file.keep()`, which must be aligned to kAlignment. Executable verifies the result.
Program load_program(const Blob& file, const LoadOptions& options = {});
// The constants borrow a copy of `bytes`.
Program program_from_bytes(std::string_view bytes, const LoadOptions& options = {});

}  // namespace pliant
