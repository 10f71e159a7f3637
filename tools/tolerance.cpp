#include "tools/tolerance.h"

#include <nlohmann/json.hpp>

#include "serialize/files.h"
#include "vm/core/error.h"

namespace pliant::tools {

Tolerance tolerance_for(const std::filesystem::path& test_folder) {
  const Tolerance usual;
  const std::filesystem::path path = test_folder / "data.json";
  if (!std::filesystem::exists(path)) return usual;
  try {
    const auto settings = nlohmann::json::parse(read_file(path).view);
    return {.relative = settings.value("rtol", usual.relative), .absolute = settings.value("atol", usual.absolute)};
  } catch (const nlohmann::json::exception& error) {
    throw Error(ErrorCode::file, "{}: {}", path.string(), error.what());
  }
}

}  // namespace pliant::tools
