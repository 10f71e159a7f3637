#include "ops/matrix/x64/backend.h"

namespace pliant::matrix {

[[gnu::target("avx2,fma")]] void update_avx2(const ProductUpdate<float>& u) { update_columns<32, 2>(ProductUpdate(u)); }
[[gnu::target("avx2,fma")]] void update_avx2(const ProductUpdate<double>& u) {
  update_columns<32, 2>(ProductUpdate(u));
}
[[gnu::target("avx512f,avx512vl,fma")]] void update_avx512(const ProductUpdate<float>& u) {
  update_columns<64, 4>(ProductUpdate(u));
}
[[gnu::target("avx512f,avx512vl,fma")]] void update_avx512(const ProductUpdate<double>& u) {
  update_columns<64, 4>(ProductUpdate(u));
}

}  // namespace pliant::matrix
