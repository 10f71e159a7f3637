#include "ops/matrix/families.h"

#include "ops/matrix/portable/backend.h"

namespace pliant::matrix {

const Backends& backends_for(Target cpu) {
  const Backends* backends = tuned_backends(cpu);
  return backends != nullptr ? *backends : portable_backends();
}

}  // namespace pliant::matrix
