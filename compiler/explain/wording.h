#pragma once

#include "compiler/explain/symbols.h"

// Conditions and refusals as people write them.
namespace pliant {

// As in "n == 1 or n == m".
std::string condition_text(const Dim& condition, Symbols& symbols);

// As in "height is even and width is at least 7". Empty unless each part is that simple.
std::string meaning_of(const Dim& condition, Symbols& symbols);

// There is no `what` called `name`. Suggests those of `names` that are near.
[[noreturn]] void refuse_value(const std::string& name, const std::vector<std::string>& names, std::string_view what);

}  // namespace pliant
