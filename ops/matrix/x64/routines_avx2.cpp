#include "ops/matrix/routines/all.h"
#include "ops/matrix/x64/isa.h"
#include "ops/matrix/x64/routines.h"

namespace pliant::matrix {

constinit const Routines kAvx2Routines = kRoutinesFor<X64Isa<8>>;

}  // namespace pliant::matrix
