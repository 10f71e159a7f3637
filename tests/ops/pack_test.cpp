#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

struct PackCase {
  int64_t k, n, row_stride, column_stride;
  int64_t parts = 1;
  bool batched = false;
  int64_t outer = 1, inner = 1;
};

class Pack : public testing::TestWithParam<Target> {
 protected:
  void check(const PackCase& t) {
    const int64_t to_inner = packed_size(t.k, t.n), to_outer = t.inner * to_inner + 3, b_outer = -7, b_inner = 11;
    for (const bool upper : {false, true}) {
      const Strided packed(to_, {{t.outer, to_outer}, {t.inner, to_inner}, {to_inner, 1}}, upper);
      const Strided b(from_, {{t.outer, b_outer}, {t.inner, b_inner}, {t.k, t.row_stride}, {t.n, t.column_stride}},
                      upper);
      fill_randomly(b.memory);
      std::ranges::fill(packed.memory, NAN);

      std::vector<float> expected(packed.memory.size(), NAN);
      for (int64_t batch = 0; batch < t.outer * t.inner; ++batch) {
        float* to = expected.data() + batch / t.inner * to_outer + batch % t.inner * to_inner;
        const float* from = b.address() + batch / t.inner * b_outer + batch % t.inner * b_inner;
        std::fill_n(to, to_inner, 0.0F);
        for (int64_t i = 0; i < t.k; ++i) {
          for (int64_t j = 0; j < t.n; ++j) to[packed_index(t.k, i, j)] = from[i * t.row_stride + j * t.column_stride];
        }
      }

      std::vector<int64_t> integers = {t.k, t.n, t.row_stride, t.column_stride};
      if (t.batched) integers.insert(integers.end(), {t.outer, to_outer, b_outer, t.inner, to_inner, b_inner});
      call(t.batched ? kBatchedPack : kPack, GetParam(), {packed.address(), b.address()}, integers, t.parts);
      EXPECT_TRUE(same_bits(packed.memory, expected))
          << t.k << "x" << t.n << ", strides " << t.row_stride << " and " << t.column_stride;
    }
  }

 private:
  GuardedPages to_{1 << 20};
  GuardedPages from_{1 << 20};
};

TEST_P(Pack, EveryTailPlainAndTransposed) {
  for (const int64_t k : {0, 1, 2, 3, 4, 9, 16, 35}) {
    for (int64_t n = 0; n <= 33; ++n) {
      check({k, n, n, 1});
      check({k, n, 1, k});
    }
  }
}

TEST_P(Pack, AnyStrides) {
  for (const int64_t row_stride : {-50, -1, 0, 1, 2, 50}) {
    for (const int64_t column_stride : {-30, -1, 0, 1, 3, 30}) check({10, 21, row_stride, column_stride});
  }
}

TEST_P(Pack, BatchesAndSplits) {
  for (const int64_t parts : {1, 2, 7, 1024}) {
    check({.k = 5, .n = 70, .row_stride = 70, .column_stride = 1, .parts = parts});
    check({.k = 5,
           .n = 40,
           .row_stride = 1,
           .column_stride = 5,
           .parts = parts,
           .batched = true,
           .outer = 2,
           .inner = 3});
  }
  check({.k = 5, .n = 40, .row_stride = 40, .column_stride = 1, .batched = true, .outer = 0});
}

INSTANTIATE_TEST_SUITE_P(, Pack, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant::matrix
