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

// A value in a request's JSON. The library's own tree takes longer to build than a small model takes to run, and for a
// body of brackets it would take 30 times the body's size.
struct JsonNode {
  using Type = Json::value_t;

  // Of an object. A null counts as left out.
  const JsonNode* find(std::string_view name) const;

  std::string key;  // In its object.
  Type type = Type::null;
  Json scalar;                     // Unless it is an array or an object.
  std::vector<JsonNode> items;     // Of an array or an object.
  std::unique_ptr<FlatData> data;  // In place of `items`, for an array that is an input's "data".
};

// Throws an input error, or a limit error.
JsonNode parse_json(std::string_view text);

// A value as an error shows it: a scalar itself, cut short, and anything else by its kind.
std::string describe_json(const Json& value);
std::string describe_json(const JsonNode& node);

}  // namespace pliant::server
