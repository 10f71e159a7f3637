#pragma once

#include <onnxruntime_c_api.h>

#include <map>
#include <string>
#include <vector>

namespace pliant::ort {

using TextMap = std::map<std::string, std::string, std::less<>>;

OrtKeyValuePairs* new_key_values(TextMap entries);
// Null if there is no such key.
const char* value_of(const TextMap& entries, std::string_view key);

void add_key_value_entries(OrtApi& api);

}  // namespace pliant::ort
