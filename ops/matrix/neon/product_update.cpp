#include "ops/matrix/neon/neon.h"

namespace pliant::matrix {

void update_neon(const ProductUpdate<float>& u) { update_columns<16, 4>(ProductUpdate(u)); }
void update_neon(const ProductUpdate<double>& u) { update_columns<16, 4>(ProductUpdate(u)); }

}  // namespace pliant::matrix
