#pragma once

#include <string>

#include "compiler/explain/explain.h"

namespace pliant::tools {

std::string to_json(const Explanation& explanation);

}  // namespace pliant::tools
