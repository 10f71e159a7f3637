#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

namespace pliant::server {

using Json = nlohmann::json;

inline constexpr size_t kMaxJsonDepth = 32;
inline constexpr size_t kMaxJsonValues = 65536;  // Outside the elements of tensors.

// An input's "data", without its brackets.
struct FlatData {
  std::deque<Json> elements;
  std::vector<int64_t> nesting;  // The length of the arrays at each depth.
};

// A request's JSON, read within limits. As a plain tree, a body of brackets would take 30 times its size.
struct JsonDocument {
  // Throws an input error, or a limit error.
  explicit JsonDocument(std::string_view text);

  // In `root`, an array that is an input's "data" is left empty. This gives its content.
  const FlatData& data_of(size_t input) const { return data.at(input); }

  Json root;
  std::map<size_t, FlatData> data;
};

// A value as an error shows it: a scalar itself, cut short, and anything else by its kind.
std::string describe_json(const Json& value);

}  // namespace pliant::server
