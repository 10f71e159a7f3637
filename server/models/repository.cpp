#include "server/models/repository.h"

#include <fmt/ranges.h>

#include <ranges>

#include "server/core/json_text.h"
#include "server/core/refusal.h"
#include "server/models/model_folder.h"
#include "session/loader.h"

namespace pliant::server {
namespace {

const Repository::Versions::value_type& version_in(const Repository::Versions& versions, std::string_view name,
                                                   std::string_view version) {
  if (version.empty()) return *versions.rbegin();
  for (const auto& each : versions)
    if (fmt::to_string(each.first) == version) return each;
  throw Refusal(Status::not_found, "the model {:?} has no version {:.100?}; these are served: {}", name, version,
                fmt::join(std::views::keys(versions), ", "));
}

std::shared_ptr<const Executable> executable_of(const ModelSource& source, SessionOptions options,
                                                const wire::ModelConfig& config, const Compiler& compiler) {
  for (const wire::State& state : config.sequence_batching().state())
    options.states.push_back({.output = state.output_name(), .input = state.input_name()});
  try {
    return Loader(source, options, compiler).executable();
  } catch (const Error& error) {
    // Only then, because the model's own shapes also say which sizes are equal.
    InputShapes shapes = configured_shapes(config);
    if (error.code() != ErrorCode::unknown_rank || shapes.empty()) throw;
    options.shapes.merge(shapes);
    return Loader(source, options, compiler).executable();
  }
}

}  // namespace

Repository::Repository(Catalog catalog, ContextOptions options)
    : catalog_(std::move(catalog)), context_options_(std::move(options)) {
  for (const auto& [name, entry] : entries()) {
    if (!exact_json_string(name)) throw Error(ErrorCode::usage, "the model's name {:?} is not UTF-8", name);
    load(name);
  }
}

Repository::Entries Repository::entries() const {
  Entries all;
  for (const auto& [name, path] : catalog_.files) all[name];
  if (catalog_.folder)
    for (const std::string& name : ModelFolder(*catalog_.folder).names()) all[name].reason = "not loaded";
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_)
    if (!entry.versions.empty() || all.contains(name)) all[name] = entry;
  return all;
}

std::vector<std::shared_ptr<ServedModel>> Repository::all() const {
  std::vector<std::shared_ptr<ServedModel>> models;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_)
    for (const auto& [version, model] : entry.versions) models.push_back(model);
  return models;
}

bool Repository::serves(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() && !found->second.versions.empty();
}

const Repository::Versions& Repository::served(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end() && !found->second.versions.empty()) return found->second.versions;
  if (found != entries_.end())
    throw Refusal(Status::not_found, "the model {:?} is not being served: {}", name, found->second.reason);
  auto names =
      entries_ | std::views::filter([](const auto& each) { return !each.second.versions.empty(); }) | std::views::keys;
  throw Refusal(Status::not_found, "there is no model named {:.100?}; these are served: {}", name,
                fmt::join(names, ", "));
}

std::shared_ptr<ServedModel> Repository::find(std::string_view name, std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  return version_in(served(name), name, version).second;
}

Repository::Versions Repository::versions(std::string_view name, std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  return version.empty() ? served(name) : Versions{version_in(served(name), name, version)};
}

void Repository::expect_in_folder(const std::string& name) const {
  if (catalog_.files.contains(name))
    throw Refusal(Status::forbidden, "the model {:?} is a file of the command line, and not in the repository", name);
  if (!serves(name) && !(catalog_.folder && ModelFolder(*catalog_.folder).has(name)))
    throw Refusal(Status::not_found, "the repository has no model named {:.100?}", name);
}

Repository::Versions Repository::read(const std::string& name) const {
  const auto file = catalog_.files.find(name);
  const ModelFiles files =
      file != catalog_.files.end() ? ModelFiles{{{1, file->second}}} : ModelFolder(*catalog_.folder).read(name);
  const SessionOptions& options = catalog_.options.contains(name) ? catalog_.options.at(name) : catalog_.other_options;
  Versions versions;
  for (const auto& [version, path] : files.versions) {
    const ModelSource source(path);
    const auto executable = executable_of(source, options, files.config, catalog_.compiler);
    versions[version] = source.naming(
        [&] { return std::make_shared<ServedModel>(name, version, executable, context_options_, files); });
  }
  return versions;
}

void Repository::load(const std::string& name) {
  try {
    Entry entry{read(name)};
    const std::scoped_lock lock(mutex_);
    std::swap(entries_[name], entry);  // The old versions are freed after the lock.
  } catch (const std::exception&) {
    const std::scoped_lock lock(mutex_);
    entries_[name].reason = Failure(std::current_exception()).message;
    throw;
  }
}

void Repository::unload(const std::string& name) {
  Entry entry{.reason = "unloaded", .was_unloaded = true};
  const std::scoped_lock lock(mutex_);
  std::swap(entries_[name], entry);
}

}  // namespace pliant::server
