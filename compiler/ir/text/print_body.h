#pragma once

#include "compiler/ir/text.h"
#include "compiler/ir/text/names.h"

namespace pliant::text {

// The body of a map or a view, or the "[index] = value" of an update. A part that is used twice gets a `let`.
std::string print_body(const Module& module, const Node& node, Names& names, const PrintOptions& options);

}  // namespace pliant::text
