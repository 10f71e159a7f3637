#pragma once

#include "ops/matrix/tiles/backend.h"
#include "ops/matrix/tiles/narrow_tile.h"
#include "ops/matrix/tiles/product_update.h"
#include "ops/matrix/tiles/routines.h"
#include "vm/platform/target.h"

namespace pliant::matrix {

// All that the matrix kernels need from one family of CPUs.
struct Backends {
  Backend floats;
  Backend bytes;
  NarrowBackend narrow;
  UpdateBackend updates;
  const Routines* routines;
};

// The best that `cpu` runs, or null if it runs none. The room for this build's architecture defines it.
const Backends* tuned_backends(Target cpu);

}  // namespace pliant::matrix
