#pragma once

#include <filesystem>
#include <optional>

namespace pliant::tools {

// The model in a backend-test folder, if it is one.
std::optional<std::filesystem::path> model_in(const std::filesystem::path& folder);

// Compiles the folder's model, passes it through a file, and runs that on each test_data_set. Throws at the first
// result that is not the expected one.
void run_test_case(const std::filesystem::path& folder, bool optimize);

}  // namespace pliant::tools
