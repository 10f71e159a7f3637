#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

class ByteMatmul : public testing::TestWithParam<Target> {
 protected:
  // With `extreme`, every product is 255 * -128, two of which saturate 16 bits.
  void check(int64_t m, int64_t words, int64_t n, int64_t parts = 1, bool extreme = false) {
    const std::span a = pages_[0].floats(m * words, true), packed = pages_[1].floats(packed_size(words, n), true);
    const std::span c = pages_[2].floats(m * n, true), addend = pages_[3].floats(n, true);
    for (const std::span<float> operand : {a, packed, addend})
      for (std::byte& byte : std::as_writable_bytes(operand)) byte = static_cast<std::byte>(random_());
    if (extreme) {
      std::ranges::fill(std::as_writable_bytes(a), std::byte{255});
      std::ranges::fill(std::as_writable_bytes(packed), std::byte{128});
    }
    const auto* left = reinterpret_cast<const uint8_t*>(a.data());
    const auto* right = reinterpret_cast<const int8_t*>(packed.data());
    std::vector<float> expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      auto sum = std::bit_cast<uint32_t>(addend[i % n]);
      for (int64_t k = 0; k < 4 * words; ++k)
        sum += left[i / n * 4 * words + k] * right[4 * packed_index(words, k / 4, i % n) + k % 4];
      expected[i] = std::bit_cast<float>(sum);
    }
    call(kByteMatmul, GetParam(), {c.data(), a.data(), packed.data(), addend.data()}, {m, n, words, n, words, 0},
         parts);
    EXPECT_TRUE(same_bits(c, expected)) << m << "x" << 4 * words << "x" << n;
  }

 private:
  static constexpr size_t kBytes = 1 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
  std::minstd_rand random_{1};
};

TEST_P(ByteMatmul, IsExactForEveryShapeOfTile) {
  for (int64_t m = 1; m <= 7; ++m)
    for (const int64_t n : {1, 8, 15, 16, 33, 48, 64, 70, 128, 150}) check(m, 5, n);
  for (const int64_t words : {0, 1, 4, 9}) check(3, words, 20);
}

TEST_P(ByteMatmul, IsExactOverBlocksAndThreads) {
  check(13, 800, 17, 3);
  check(1, 4200, 20);
  check(7, 4200, 3);
  check(1, 100, 200, 2);
}

TEST_P(ByteMatmul, DoesNotSaturate) {
  for (const int64_t m : {1, 2, 6}) check(m, 64, 64, 1, true);
}

INSTANTIATE_TEST_SUITE_P(, ByteMatmul, each_integer_target(), integer_target_name);

}  // namespace
}  // namespace pliant::matrix
