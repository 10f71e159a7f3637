#include "tools/option_syntax.h"

#include <charconv>
#include <ranges>

#include "vm/core/error.h"

namespace pliant::tools {
namespace {

std::string_view trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

int64_t parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), size);
  if (status != std::errc() || end != text.end() || size < 0 || size > kMaxElements)
    throw Error(ErrorCode::usage, "\"{}\" is not a size: a whole number from 0 to 2^48", text);
  return size;
}

Extent parse_extent(std::string_view text) {
  if (text == "?" || text == "-1") return {};
  if (text.find_first_not_of("+-.0123456789") == std::string_view::npos) return {.size = parse_size(text)};
  return {.name = std::string(text)};
}

InputShape parse_shape(std::string_view text) {
  InputShape result;
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    result.dtype = dtype_named(trim(text.substr(0, colon)));
    if (!result.dtype)
      throw Error(ErrorCode::usage, "\"{}\" is not an element type, such as f32, i64 or bool", text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  for (const auto part : std::views::split(trim(text), ','))
    result.shape.push_back(parse_extent(trim({part.begin(), part.end()})));
  if (result.shape.size() > kMaxRank)
    throw Error(ErrorCode::usage, "rank {} is past the limit of {}", result.shape.size(), kMaxRank);
  return result;
}

template <typename Map, typename Parse>
Map parse_assignments(std::span<const std::string> arguments, const std::string& option, std::string_view example,
                      Parse parse) {
  Map result;
  for (const std::string& argument : arguments) {
    try {
      const size_t equals = argument.rfind('=');
      if (equals == std::string::npos) throw Error(ErrorCode::usage, "expected a name and '=', as in {}", example);
      if (!result.emplace(argument.substr(0, equals), parse(std::string_view(argument).substr(equals + 1))).second)
        throw Error(ErrorCode::usage, "that name is given twice");
    } catch (const Error& error) {
      throw Error(error.code(), "{} {}: {}", option, argument, error.what());
    }
  }
  return result;
}

}  // namespace

InputShapes parse_shapes(std::span<const std::string> arguments) {
  return parse_assignments<InputShapes>(arguments, "--shape", "x=batch,?,14", parse_shape);
}

std::vector<StateNames> parse_states(std::span<const std::string> arguments) {
  std::vector<StateNames> states;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    if (equals == std::string::npos) throw Error(ErrorCode::usage, "--state {}: expected OUTPUT=INPUT", argument);
    states.push_back({.output = argument.substr(0, equals), .input = argument.substr(equals + 1)});
  }
  return states;
}

Sizes parse_dims(std::span<const std::string> arguments) {
  return parse_assignments<Sizes>(arguments, "--dim", "seq=500", parse_size);
}

}  // namespace pliant::tools
