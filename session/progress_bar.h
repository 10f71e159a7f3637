#pragma once

#include <optional>
#include <string>

#include "vm/core/progress.h"

namespace pliant {

// One line, such as "compiling, 3 s [#####---------------] generating kernels, 20 of 80". It is empty for the last
// report, which is to remove the bar; and there is none during a compile's first second.
std::optional<std::string> progress_bar(const Progress& progress);

// What makes a terminal show `bar` in place of the line that its cursor is in.
std::string redrawing(std::string_view bar);

}  // namespace pliant
