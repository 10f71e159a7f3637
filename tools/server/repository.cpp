#include "tools/server/repository.h"

#include <fmt/ranges.h>

#include <array>

#include "ops/bind.h"
#include "tools/json_text.h"
#include "tools/model_file.h"
#include "tools/server/refusal.h"
#include "vm/run/thread_pool.h"

namespace pliant::tools::server {

Repository::Repository(const Options& options) : context_options_{.memory_limit = options.limits.run_memory} {
  if (options.threads > 1) context_options_.pool = std::make_shared<ThreadPool>(options.threads);
  for (const std::string& path : options.models) {
    const std::string name = std::filesystem::path(path).stem();
    if (!exact_json_string(name)) throw Error(ErrorCode::usage, "the model's name {:?} is not UTF-8", name);
    const Entry entry{.arguments = {.path = path,
                                    .optimize = options.optimize,
                                    .links = options.links,
                                    .stateful = options.stateful,
                                    .check_weights = options.check_weights}};
    if (const auto [first, is_new] = entries_.try_emplace(name, entry); !is_new)
      throw Error(ErrorCode::usage, "{} and {} would both be served as {:?}", first->second.arguments.path, path, name);
  }
  for (const std::string& argument : options.shapes) {
    auto [entry, shape] = addressee(argument, "--shape");
    entry.arguments.shapes.push_back(shape);
  }
  for (const std::string& argument : options.states) {
    auto [entry, pair] = addressee(argument, "--state");
    entry.arguments.states.push_back(pair);
  }
  for (const std::string& name : names()) reload(name);
}

// The model that an option's value is for, and the rest of the value. In order, a longer name comes after its prefix.
std::pair<Repository::Entry&, std::string> Repository::addressee(const std::string& argument, std::string_view option) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry)
    if (argument.starts_with(entry->first + ':')) return {entry->second, argument.substr(entry->first.size() + 1)};
  if (entries_.size() == 1) return {entries_.begin()->second, argument};
  throw Error(ErrorCode::usage, "{} {}: with several models, expected it to start with one of {}:", option, argument,
              fmt::join(names(), ":, "));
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
  return found->second.current;
}

void Repository::reload(const std::string& name) {
  Entry& entry = entries_.at(name);
  Program program = ModelFile(entry.arguments).program(std::array{active_target()});
  std::shared_ptr<ServedModel> model;
  try {
    model = std::make_shared<ServedModel>(make_executable(std::move(program)), context_options_);
  } catch (const Error& error) {
    throw error.within(entry.arguments.path);
  }
  const std::scoped_lock lock(mutex_);
  entry.current.swap(model);
}

}  // namespace pliant::tools::server
