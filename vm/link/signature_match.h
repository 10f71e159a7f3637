#pragma once

#include <string>

#include "vm/program/program.h"

namespace pliant {

// Why `function` cannot serve `import`, or nothing. What depends on the sizes of a call is left to that call.
std::string signature_conflict(const Import& import, const Function& function);

}  // namespace pliant
