#pragma once

#include "ops/matrix/tiles/backend.h"
#include "ops/matrix/tiles/narrow_tile.h"
#include "ops/matrix/tiles/product_update.h"
#include "ops/matrix/tiles/routines.h"

namespace pliant::matrix {

// All that the matrix kernels need from one family of CPUs.
struct Backends {
  Backend floats;
  Backend bytes;
  NarrowBackend narrow;
  UpdateBackend updates;
  const Routines* routines;
};

}  // namespace pliant::matrix
