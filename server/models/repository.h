#pragma once

#include <map>
#include <mutex>

#include "server/models/catalog.h"
#include "server/models/served_model.h"

namespace pliant::server {

// The models by name. Requests and streams keep the version that they started with.
class Repository {
 public:
  // Loads them all, or throws.
  Repository(const Catalog& catalog, ContextOptions options);

  std::vector<std::string> names() const;
  bool has(std::string_view name) const { return entries_.contains(name); }
  // Throws a refusal if there is none.
  std::shared_ptr<ServedModel> find(std::string_view name) const;
  // Reads the model's file again. If that throws, the old version stays.
  void reload(const std::string& name);

 private:
  Catalog catalog_;
  ContextOptions context_options_;
  std::map<std::string, std::shared_ptr<ServedModel>, std::less<>> entries_;
  mutable std::mutex mutex_;  // For the versions in `entries_`; the rest never changes.
};

}  // namespace pliant::server
