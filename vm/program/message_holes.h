#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace pliant {

// The message of a check, with `text_of(n)` in place of each of its first `count` "{}".
std::string fill_holes(std::string_view message, size_t count, const std::function<std::string(size_t)>& text_of);

}  // namespace pliant
