#pragma once

#include <map>

#include "tools/commands.h"
#include "tools/server/options.h"
#include "tools/server/served_model.h"

namespace pliant::tools::server {

// The models by name. Requests and streams keep the version that they started with.
class Repository {
 public:
  // Loads them all, or throws.
  explicit Repository(const Options& options);

  std::vector<std::string> names() const;
  bool has(std::string_view name) const { return entries_.contains(name); }
  // Throws a refusal if there is none.
  std::shared_ptr<ServedModel> find(std::string_view name) const;
  // Reads the model's file again. If that throws, the old version stays.
  void reload(const std::string& name);

 private:
  struct Entry {
    ModelArguments arguments;
    std::shared_ptr<ServedModel> current;
  };

  std::pair<Entry&, std::string> addressee(const std::string& argument, std::string_view option);

  ContextOptions context_options_;
  std::map<std::string, Entry, std::less<>> entries_;
  mutable std::mutex mutex_;  // For each `current`; the rest never changes.
};

}  // namespace pliant::tools::server
