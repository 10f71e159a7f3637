#include "vm/program/find_output.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "vm/core/error.h"

namespace pliant {

size_t find_output(std::span<const Port> outputs, std::string_view name) {
  if (const auto found = std::ranges::find(outputs, name, &Port::name); found != outputs.end())
    return found - outputs.begin();
  throw Error(ErrorCode::usage, "the model has no output named {:.100?}; its outputs: {}", name,
              fmt::join(outputs | std::views::transform(&Port::name), ", "));
}

}  // namespace pliant
