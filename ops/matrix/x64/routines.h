#pragma once

#include "ops/matrix/tiles/routines.h"

namespace pliant::matrix {

extern const Routines kAvx2Routines, kAvx512Routines;

}  // namespace pliant::matrix
