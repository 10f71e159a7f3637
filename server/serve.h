#pragma once

#include "server/core/options.h"
#include "server/models/catalog.h"

namespace pliant::server {

// Serves until SIGTERM or SIGINT, and reloads the models on SIGHUP.
// It is the entry point of libpliant_server, which only `pliant serve` loads.
extern "C" void pliant_serve(const Options& options, const Catalog& catalog);

}  // namespace pliant::server
