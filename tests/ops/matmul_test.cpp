#include <thread>

#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

enum class Addend : uint8_t { none, row, matrix, in_place };

struct MatmulCase {
  int64_t m, k, n;
  Addend addend = Addend::matrix;
  int64_t gap = 0;        // Between rows.
  int64_t direction = 1;  // The sign of the row strides.
  bool one_a_row = false;
  int64_t parts = 1;
  bool upper_guard = true;
  // With batches, `a` repeats along the inner axis, and the packed matrix along the outer, backwards along the inner.
  bool batched = false;
  int64_t outer = 1, inner = 1;
};

class Matmul : public testing::TestWithParam<Target> {
 protected:
  // Every instruction set, row count and split must give the bits of this one reference, and write nothing else.
  void check(const MatmulCase& t) {
    const auto [m, k, n] = std::tuple(t.m, t.k, t.n);
    const int64_t c_row = (n + t.gap) * t.direction, c_inner = m * (n + t.gap), c_outer = t.inner * c_inner + 1;
    const int64_t a_row = t.one_a_row ? 0 : (k + t.gap) * t.direction, a_outer = m * (k + t.gap);
    const int64_t b_inner = -packed_size(k, n);
    const int64_t d_row = t.addend == Addend::row ? 0 : t.addend == Addend::matrix ? n : c_row;
    const int64_t d_outer = t.addend == Addend::in_place ? c_outer : m * n;
    const int64_t d_inner = t.addend == Addend::in_place ? c_inner : 1;
    const Strided c(pages_[0], {{t.outer, c_outer}, {t.inner, c_inner}, {m, c_row}, {n, 1}}, t.upper_guard);
    const Strided a(pages_[1], {{t.outer, a_outer}, {m, a_row}, {k, 1}}, t.upper_guard);
    const Strided b(pages_[2], {{t.inner, b_inner}, {packed_size(k, n), 1}}, t.upper_guard);
    const Strided d(pages_[3], {{t.outer, d_outer}, {t.inner, d_inner}, {m, d_row}, {n, 1}}, t.upper_guard);
    for (const Strided& operand : {a, b, c, d}) fill_randomly(operand.memory);
    if (t.addend != Addend::in_place) std::ranges::fill(c.memory, NAN);
    const float* addend = t.addend == Addend::none ? nullptr : (t.addend == Addend::in_place ? c : d).address();

    std::vector<float> expected(c.memory.begin(), c.memory.end());
    for (int64_t batch = 0; batch < t.outer * t.inner; ++batch) {
      const int64_t outer = batch / t.inner, inner = batch % t.inner;
      for (int64_t i = 0; i < m; ++i) {
        const float* row = a.address() + outer * a_outer + i * a_row;
        for (int64_t j = 0; j < n; ++j) {
          const float* column = b.address() + inner * b_inner + packed_index(k, 0, j);
          float sum = addend == nullptr ? 0 : addend[outer * d_outer + inner * d_inner + i * d_row + j];
          const int64_t part_size = k > 4096 ? 512 : k;
          for (int64_t first = 0; first < k; first += part_size) {
            float part = first == 0 ? sum : 0;
            for (int64_t l = first; l < std::min(first + part_size, k); ++l)
              part = fmaf(row[l], column[l * kPanelWidth], part);
            sum = first == 0 ? part : sum + part;
          }
          expected[c.origin + outer * c_outer + inner * c_inner + i * c_row + j] = sum;
        }
      }
    }

    std::vector<int64_t> integers = {m, n, k, c_row, a_row, d_row};
    if (t.batched) {
      integers.insert(integers.end(), {t.outer, c_outer, a_outer, 0, d_outer, t.inner, c_inner, 0, b_inner, d_inner});
    }
    call(t.batched ? kBatchedMatmul : kMatmul, GetParam(), {c.address(), a.address(), b.address(), addend}, integers,
         t.parts);
    EXPECT_TRUE(same_bits(c.memory, expected))
        << m << "x" << k << "x" << n << ", addend " << static_cast<int>(t.addend) << ", " << t.parts << " parts";
  }

  static constexpr Addend kAddends[] = {Addend::none, Addend::row, Addend::matrix, Addend::in_place};

 private:
  static constexpr size_t kBytes = 8 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
};

TEST_P(Matmul, EveryTileShape) {
  for (int64_t m = 1; m <= 6; ++m) {
    for (int64_t n = 1; n <= (m <= 2 ? 260 : 132); ++n) {
      check({.m = m, .k = 5, .n = n, .gap = n % 2});
      check({.m = m, .k = 2, .n = n, .addend = Addend::none, .gap = 1, .upper_guard = false});
    }
  }
}

TEST_P(Matmul, EveryRowTailAndDepth) {
  for (int64_t m = 1; m <= 19; ++m) {
    for (int64_t k = 0; k <= 9; ++k) check({.m = m, .k = k, .n = 21, .addend = kAddends[(m + k) % 4]});
  }
}

TEST_P(Matmul, ManyTilesInAStrip) {
  for (int64_t m = 1; m <= 6; ++m) check({.m = m, .k = 9, .n = 533, .addend = kAddends[m % 4]});
}

TEST_P(Matmul, NegativeAndZeroStrides) {
  for (const int64_t m : {2, 6, 13}) {
    for (const Addend addend : kAddends) {
      check({.m = m, .k = 7, .n = 35, .addend = addend, .gap = 3, .direction = -1, .upper_guard = m != 6});
      check({.m = m, .k = 7, .n = 35, .addend = addend, .one_a_row = true});
    }
  }
}

TEST_P(Matmul, EmptySizes) {
  for (const bool batched : {false, true}) {
    check({.m = 0, .k = 3, .n = 20, .parts = 2, .batched = batched});
    check({.m = 9, .k = 3, .n = 0, .parts = 2, .batched = batched});
    check({.m = 9, .k = 0, .n = 20, .addend = Addend::none, .parts = 2, .batched = batched});
  }
  check({.m = 2, .k = 3, .n = 4, .batched = true, .outer = 0, .inner = 2});
  check({.m = 2, .k = 3, .n = 4, .batched = true, .outer = 2, .inner = 0});
}

// In place, a unit of work that two parts both did would be added twice.
TEST_P(Matmul, AnySplitOfTheRange) {
  for (const int64_t parts : {2, 3, 7, 1024}) {
    check({.m = 1, .k = 6, .n = 3, .addend = Addend::in_place, .parts = parts});
    check({.m = 3, .k = 6, .n = 203, .addend = Addend::in_place, .parts = parts});
    check({.m = 15, .k = 6, .n = 90, .addend = Addend::in_place, .parts = parts});
    check({.m = 1100, .k = 2, .n = 5, .addend = Addend::in_place, .parts = parts});
  }
}

TEST_P(Matmul, Batches) {
  for (const int64_t parts : {1, 5, 1024}) {
    for (const Addend addend : kAddends) {
      check({.m = 2, .k = 5, .n = 37, .addend = addend, .parts = parts, .batched = true, .outer = 2, .inner = 3});
      check({.m = 14, .k = 3, .n = 6, .addend = addend, .parts = parts, .batched = true, .outer = 3, .inner = 2});
    }
  }
}

TEST_P(Matmul, CacheBlocksKeepTheOrderOfSums) {
  for (const Addend addend : kAddends) check({.m = 8, .k = 1601, .n = 19, .addend = addend, .gap = 1});
  check({.m = 1601, .k = 3, .n = 19, .addend = Addend::in_place});
  check({.m = 7, .k = 1030, .n = 530, .addend = Addend::in_place});
}

TEST_P(Matmul, LongSumsAreTakenInParts) {
  for (const Addend addend : kAddends) check({.m = 2, .k = 4097, .n = 19, .addend = addend, .gap = 1});
  check({.m = 1, .k = 4700, .n = 270, .addend = Addend::in_place, .parts = 2});
  check({.m = 98, .k = 4100, .n = 3, .addend = Addend::matrix, .direction = -1});
}

TEST_P(Matmul, LargeWeightsThatAreMetAgain) {
  for (const int64_t m : {1, 2, 3, 6}) {
    for (const auto& [k, n] : {std::pair{3000, 5}, {70, 210}, {9, 2100}}) {
      for (int call = 0; call < 2; ++call) check({.m = m, .k = k, .n = n, .addend = Addend::in_place});
    }
  }
}

TEST_P(Matmul, TallProductsOfEveryWidth) {
  for (int64_t n = 1; n <= 65; ++n) check({.m = 2 * n + 7, .k = 5, .n = n, .addend = kAddends[n % 4]});
}

TEST_P(Matmul, ThreadsMayAskForTheSameCodeAtOnce) {
  constexpr int64_t kColumns = 48;
  const std::vector<float> a = {2, 3}, packed(kColumns, 5);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t n = 1; n <= kColumns; ++n) {
        std::vector<float> c(2 * n), expected(n, 10);
        expected.resize(2 * n, 15);
        call(kMatmul, GetParam(), {c.data(), a.data(), packed.data(), nullptr}, {2, n, 1, n, 1, 0}, 1);
        EXPECT_EQ(c, expected);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, Matmul, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant::matrix
