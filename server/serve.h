#pragma once

#include "server/core/options.h"
#include "server/models/catalog.h"

namespace pliant::server {

// Serves until SIGTERM or SIGINT, and reloads the models on SIGHUP.
void serve(const Options& options, const Catalog& catalog);

}  // namespace pliant::server
