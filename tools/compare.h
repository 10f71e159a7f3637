#pragma once

#include <optional>
#include <string>

#include "tools/tolerance.h"
#include "vm/core/tensor.h"

namespace pliant::tools {

// How `actual` departs from `expected`, in one line, if it does. Types, shapes and all but floats must be equal, and
// NaN equals NaN.
std::optional<std::string> difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance);

}  // namespace pliant::tools
