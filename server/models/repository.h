#pragma once

#include <map>
#include <mutex>

#include "server/models/catalog.h"
#include "server/models/served_model.h"

namespace pliant::server {

// The models by name and version. Requests and streams keep the one that they started with. Any thread may look, but
// only one at a time may load or unload.
class Repository {
 public:
  using Versions = std::map<int64_t, std::shared_ptr<ServedModel>>;
  struct Entry {
    Versions versions;   // Empty unless it is being served.
    std::string reason;  // Why it is not.
    bool was_unloaded = false;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  // Loads them all, or throws.
  Repository(Catalog catalog, ContextOptions options);

  // All that are served, or that could be.
  Entries entries() const;
  std::vector<std::shared_ptr<ServedModel>> all() const;
  bool serves(std::string_view name) const;
  // These throw a refusal if there is none. An empty version stands for the highest, and for all of them.
  std::shared_ptr<ServedModel> find(std::string_view name, std::string_view version) const;
  Versions versions(std::string_view name, std::string_view version) const;

  // Throws a refusal unless clients may load and unload it.
  void expect_in_folder(const std::string& name) const;
  // Reads the model's files, anew if it is being served. If that throws, all its old versions stay.
  void load(const std::string& name);
  void unload(const std::string& name);

 private:
  Versions read(const std::string& name) const;
  const Versions& served(std::string_view name) const;

  const Catalog catalog_;
  const ContextOptions context_options_;
  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace pliant::server
