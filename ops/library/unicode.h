#pragma once

#include <string>
#include <string_view>

namespace pliant::library {

// Throws a run error unless the text is UTF-8.
std::u32string code_points(std::string_view text);

// The same character for all those that differ only in case, by Unicode's simple case folding.
char32_t folded_case(char32_t c);

}  // namespace pliant::library
