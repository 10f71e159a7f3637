#include "frontends/torch/files/archive.h"

#include "vm/core/error.h"
#include "vm/core/tensor.h"

namespace pliant::torch_import {

Archive::Archive(SharedBytes file) : file_(std::move(file)), zip_(file_.view, "PyTorch file") {
  for (size_t index = 0; index < zip_.names().size(); ++index) {
    const std::string& name = zip_.names()[index];
    entries_.try_emplace(name.substr(name.find('/') + 1), index);
  }
  if (has("byteorder") && description("byteorder") != "little")
    throw Error(ErrorCode::unsupported, "this was saved on a big-endian machine; load and save it on this one");
}

std::vector<std::string> Archive::names_in(std::string_view folder) const {
  std::vector<std::string> names;
  for (auto entry = entries_.lower_bound(folder); entry != entries_.end() && entry->first.starts_with(folder); ++entry)
    names.push_back(entry->first);
  return names;
}

std::shared_ptr<const std::string> Archive::storage(const std::string& name) {
  std::shared_ptr<const std::string>& bytes = storages_[name];
  if (!bytes) bytes = std::make_shared<const std::string>(read(name, kMaxElements));
  return bytes;
}

std::string Archive::read(const std::string& name, int64_t limit) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) throw Error(ErrorCode::file, "the archive lacks its entry {:?}", name);
  try {
    return zip_.read(entry->second, limit);
  } catch (const Error& error) {
    throw error.within(name);
  }
}

}  // namespace pliant::torch_import
