#include "server/models/repository.h"

#include <fmt/ranges.h>

#include "server/core/json_text.h"
#include "server/core/refusal.h"
#include "session/loader.h"

namespace pliant::server {

Repository::Repository(const Catalog& catalog, ContextOptions options)
    : catalog_(catalog), context_options_(std::move(options)) {
  for (const auto& [name, model] : catalog_.models) {
    if (!exact_json_string(name)) throw Error(ErrorCode::usage, "the model's name {:?} is not UTF-8", name);
    entries_[name] = nullptr;
  }
  for (const std::string& name : names()) reload(name);
}

std::vector<std::string> Repository::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

std::shared_ptr<ServedModel> Repository::find(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end())
    throw Refusal(Status::not_found, "there is no model named {:.100?}; these are served: {}", name,
                  fmt::join(names(), ", "));
  const std::scoped_lock lock(mutex_);
  return found->second;
}

void Repository::reload(const std::string& name) {
  const auto& [path, options] = catalog_.models.at(name);
  Loader loader(ModelSource(path), options, catalog_.compiler);
  const std::shared_ptr<const Executable> executable = loader.executable();
  auto model = loader.source().naming([&] { return std::make_shared<ServedModel>(executable, context_options_); });
  const std::scoped_lock lock(mutex_);
  entries_.at(name).swap(model);
}

}  // namespace pliant::server
