#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "vm/program/program.h"

// The .pliant file, which docs/file-format.md specifies.
namespace pliant {

inline constexpr uint32_t kFormatVersion = 1;

struct LoadOptions {
  bool check_weights = true;  // Off, their checksum is not computed, and damage to one goes unnoticed.
};

// Whether bytes that begin with `start` have the magic number.
bool is_executable(std::string_view start);
// Whether the file is meant as an executable, by its magic number or else its extension, rather than a source model.
// Throws a file error if it can be neither: unreadable, empty, a Git LFS pointer or a web page.
bool is_executable_file(const std::filesystem::path& path);

// The same program gives the same bytes. The file is written whole or not at all.
void save_program(const Program& program, const std::filesystem::path& path);
std::string program_to_bytes(const Program& program);

// The constants borrow a shared_copy of the file. Errors name the file. Executable verifies the result.
Program load_program(const std::filesystem::path& path, const LoadOptions& options = {});
// The constants borrow a copy of `bytes`.
Program program_from_bytes(std::string_view bytes, const LoadOptions& options = {});

}  // namespace pliant
