#include "ops/matrix/families.h"

#include "ops/matrix/portable/backend.h"
#include "ops/matrix/x64/backend.h"

namespace pliant::matrix {

const void* backend_for(Target cpu) {
  const Backend* backend = x64_backend(cpu);
  return backend != nullptr ? backend : &portable_backend();
}

}  // namespace pliant::matrix
