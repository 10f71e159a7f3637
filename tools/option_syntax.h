#pragma once

#include <map>
#include <span>
#include <string>

#include "session/interface/compile_options.h"
#include "vm/program/state_pairs.h"

// The values of options. Names may hold any character, so each is split at its last '='. All throw usage errors.
namespace pliant::tools {

using Sizes = std::map<std::string, int64_t>;

// --shape x=batch,?,14 or --shape tokens=i64:batch,seq
InputShapes parse_shapes(std::span<const std::string> arguments);

// --state present=past
std::vector<StateNames> parse_states(std::span<const std::string> arguments);

// --dim seq=500
Sizes parse_dims(std::span<const std::string> arguments);

}  // namespace pliant::tools
