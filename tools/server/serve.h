#pragma once

#include "tools/server/options.h"

namespace pliant::tools::server {

// Serves until SIGTERM or SIGINT, and reloads the models on SIGHUP.
void serve(const Options& options);

}  // namespace pliant::tools::server
