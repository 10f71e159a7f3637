#pragma once

#include "session/loader.h"
#include "tools/commands.h"

namespace pliant::tools {

// What the arguments ask for, with a progress bar if the standard error is a terminal.
SessionOptions session_options(const ModelArguments& arguments);

// For the commands that show what the compiler makes, and so have no use for the cache.
Loader uncached_loader(const ModelArguments& arguments);

// The program of `loader`, verified, and without the work of generating machine code.
Program program_to_show(Loader& loader);

void show_progress(const Progress& progress);

}  // namespace pliant::tools
