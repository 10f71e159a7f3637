#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "tools/commands.h"
#include "tools/test_case.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

namespace fs = std::filesystem;

// A folder that has only half of a test counts, so that it fails rather than goes unnoticed.
bool is_test_case(const fs::path& folder) { return model_in(folder) || fs::exists(folder / "test_data_set_0"); }

std::vector<fs::path> find_test_cases(const fs::path& root) {
  if (!fs::is_directory(root)) throw Error(ErrorCode::file, "{} is not a folder", root.string());
  std::vector<fs::path> folders;
  if (is_test_case(root)) folders.push_back(root);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root))
    if (entry.is_directory() && is_test_case(entry.path())) folders.push_back(entry.path());
  if (folders.empty()) throw Error(ErrorCode::file, "found no test in {}: no folder has a model.onnx", root.string());
  std::ranges::sort(folders);
  return folders;
}

std::string on_one_line(std::string text) {
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos;)
    text.replace(at, text.find_first_not_of(' ', at + 1) - at, at > 0 && text[at - 1] == ':' ? " " : "; ");
  return text;
}

}  // namespace

bool test_command(const std::vector<std::string>& folders, bool optimize) {
  int passed = 0, failed = 0;
  const auto attempt = [&](const fs::path& folder, const auto& action) {
    try {
      action();
    } catch (const std::exception& error) {
      ++failed;
      fmt::print("FAILED {}: {}\n", folder.string(), on_one_line(error.what()));
      std::fflush(stdout);
    }
  };
  for (const std::string& root : folders) {
    std::vector<fs::path> cases;
    attempt(root, [&] { cases = find_test_cases(root); });
    for (const fs::path& folder : cases)
      attempt(folder, [&] {
        run_test_case(folder, optimize);
        ++passed;
      });
  }
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0;
}

}  // namespace pliant::tools
