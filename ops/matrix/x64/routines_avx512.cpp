#include "ops/matrix/routines/all.h"
#include "ops/matrix/x64/isa.h"
#include "ops/matrix/x64/routines.h"

namespace pliant::matrix {

constinit const Routines kAvx512Routines = kRoutinesFor<X64Isa<16>>;

}  // namespace pliant::matrix
