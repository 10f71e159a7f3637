#include "server/models/model_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <ranges>
#include <set>

#include "serialize/files.h"
#include "server/core/json_text.h"
#include "server/core/text.h"
#include "vm/core/error.h"

namespace pliant::server {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigName = "config.pbtxt";
constexpr const char* kModelNames[] = {"model.pliant", "model.onnx", "model.pt2", "model.pt", "model.pir"};
constexpr size_t kLongestText = 16 << 20;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// A link that leads nowhere counts, so that it is reported.
bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

std::set<int64_t> versions_in(const fs::path& folder) {
  std::set<int64_t> versions;
  for (const std::string& name : names_in_folder(folder, "")) {
    int64_t number = -1;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (number >= 0 && fmt::to_string(number) == name && is_folder(folder / name)) versions.insert(number);
  }
  return versions;
}

std::set<int64_t> chosen_versions(const fs::path& folder, const wire::VersionPolicy& policy) {
  std::set<int64_t> versions = versions_in(folder);
  if (versions.empty())
    throw Error(ErrorCode::file, "{}: expected a folder for each version, as in 1/model.onnx, found none",
                folder.string());
  if (policy.has_specific()) {
    const auto& wanted = policy.specific().versions();
    for (const int64_t version : wanted)
      if (!versions.contains(version))
        throw Error(ErrorCode::file, "{}: version_policy names the version {}, but there are only {}", folder.string(),
                    version, fmt::join(versions, ", "));
    versions = {wanted.begin(), wanted.end()};
  } else if (!policy.has_all()) {
    while (versions.size() > (policy.has_latest() ? policy.latest().num_versions() : 1))
      versions.erase(versions.begin());
  }
  if (versions.empty()) throw Error(ErrorCode::model, "{}: version_policy chooses no version", folder.string());
  return versions;
}

}  // namespace

std::vector<std::string> ModelFolder::names() const {
  std::vector<std::string> names = names_in_folder(root_, "");
  std::erase_if(names, [&](const std::string& name) { return !has(name); });
  std::ranges::sort(names);
  return names;
}

bool ModelFolder::has(std::string_view name) const {
  return !name.empty() && !name.starts_with('.') && name != "lost+found" && name.find('/') == name.npos &&
         name.find('\0') == name.npos && exact_json_string(name) && is_folder(root_ / name);
}

ModelFiles ModelFolder::read(const std::string& name) const {
  if (!has(name)) throw Error(ErrorCode::file, "{} has no folder named {:.100?}", root_.string(), name);
  const fs::path folder = inside(root_, name);
  ModelFiles files{.config = read_config(folder, name)};
  for (const int64_t version : chosen_versions(folder, files.config.version_policy()))
    files.versions[version] = model_file(inside(folder, fmt::to_string(version)), files.config);
  for (const wire::Output& output : files.config.output()) {
    if (output.label_filename().empty()) continue;
    const std::string text = read_text(folder, output.label_filename());
    for (std::string_view rest = text; !rest.empty();) files.labels[output.name()].emplace_back(take_item(rest, '\n'));
  }
  return files;
}

// `folder / name`, which exists.
fs::path ModelFolder::inside(const fs::path& folder, const std::string& name) const {
  fs::path path = folder / name;
  std::error_code failure, root_failure;
  // The part that exists is resolved, so the error is the same whether or not there is such a file outside.
  const fs::path relative = fs::weakly_canonical(path, failure).lexically_relative(fs::canonical(root_, root_failure));
  if (!failure && (relative.empty() || *relative.begin() == ".."))
    throw Error(ErrorCode::file, "{} leads out of the model repository", path.string());
  if (failure || !fs::exists(path, failure))
    throw Error(ErrorCode::file, "cannot read {}: {}", path.string(),
                failure ? failure.message() : "it does not exist");
  return path;
}

std::string ModelFolder::read_text(const fs::path& folder, const std::string& name) const {
  const InputFile file(inside(folder, name));
  if (file.size() > kLongestText)
    throw Error(ErrorCode::limit, "{} is past the limit of {} bytes", (folder / name).string(), kLongestText);
  std::string text(file.size(), '\0');
  file.read_into(text, 0);
  return text;
}

wire::ModelConfig ModelFolder::read_config(const fs::path& folder, const std::string& model) const {
  const fs::path path = folder / kConfigName;
  if (!is_there(path)) return {};
  const std::string text = read_text(folder, kConfigName);
  try {
    ConfigFile file = parse_config_file(text);
    if (!file.config.name().empty() && file.config.name() != model)
      throw Error(ErrorCode::model, "name: expected the folder's, {:?}, found {:?}", model, file.config.name());
    if (!file.without_effect.empty())
      fmt::print(stderr, "warning: {}: these fields tune Triton, and have no effect here: {}\n", path.string(),
                 fmt::join(file.without_effect, ", "));
    return std::move(file.config);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

fs::path ModelFolder::model_file(const fs::path& version, const wire::ModelConfig& config) const {
  std::string name = config.default_model_filename();
  if (name.empty()) {
    const auto* found = std::ranges::find_if(kModelNames, [&](const char* each) { return is_there(version / each); });
    if (found == std::end(kModelNames))
      throw Error(ErrorCode::file, "{}: expected one of {}, found none", version.string(),
                  fmt::join(kModelNames, ", "));
    name = *found;
  }
  fs::path path = inside(version, name);
  // Triton keeps an ONNX model that has external data in a folder of the model's name.
  if (is_folder(path)) return inside(path, "model.onnx");
  inside(path.parent_path(), ".");  // External data is looked for there.
  return path;
}

}  // namespace pliant::server
