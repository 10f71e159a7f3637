#pragma once

#include <string>

#include "session/interface/compile_options.h"

namespace pliant {

// Text that differs for any two sets of options that could make the compiler's output differ.
std::string key_text(const CompileOptions& options);

}  // namespace pliant
