#pragma once

#include <string_view>

namespace pliant::library {

// Throws an `unsupported` error unless the kernel "match_strings" gives this pattern the meaning that RE2 does.
void check_pattern(std::string_view pattern);

}  // namespace pliant::library
