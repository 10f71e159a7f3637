#include "embed/ort/key_values.h"

#include <memory>

#include "embed/ort/entry.h"

struct OrtKeyValuePairs {
  // To be called after each change of `entries`.
  void list() {
    keys.clear();
    values.clear();
    for (const auto& [key, value] : entries) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }

  pliant::ort::TextMap entries;
  std::vector<const char*> keys, values;
};

namespace pliant::ort {

OrtKeyValuePairs* new_key_values(TextMap entries) {
  auto pairs = std::make_unique<OrtKeyValuePairs>(std::move(entries));
  pairs->list();
  return pairs.release();
}

const char* value_of(const TextMap& entries, std::string_view key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : found->second.c_str();
}

void add_key_value_entries(OrtApi& api) {
  api.CreateKeyValuePairs = [](OrtKeyValuePairs** pairs) { *pairs = new_key_values({}); };
  api.AddKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key, const char* value) {
    if (!key || !*key || !value) return;
    pairs->entries[key] = value;
    pairs->list();
  };
  api.RemoveKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key) {
    if (key && pairs->entries.erase(key)) pairs->list();
  };
  api.GetKeyValue = [](const OrtKeyValuePairs* pairs, const char* key) {
    return key ? value_of(pairs->entries, key) : nullptr;
  };
  api.GetKeyValuePairs = [](const OrtKeyValuePairs* pairs, const char* const** keys, const char* const** values,
                            size_t* count) {
    *keys = pairs->keys.data();
    *values = pairs->values.data();
    *count = pairs->entries.size();
  };
  api.ReleaseKeyValuePairs = release;
}

}  // namespace pliant::ort
