#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace pliant {

using NamedSizes = std::map<std::string, int64_t>;

// The value of an Extent's name, such as "(height + 1) // 2". Nothing if it has other names than these, or other
// operations than + - * // min and max.
std::optional<int64_t> evaluate_size(std::string_view formula, const NamedSizes& sizes);

}  // namespace pliant
