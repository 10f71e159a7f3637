#include <functional>

#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

class ByteMatmul : public testing::TestWithParam<Target> {
 protected:
  using Edit = std::function<void(std::span<std::byte> rows, std::span<std::byte> weights)>;

  // The operands are random, and then changed by `edit`.
  void check(int64_t m, int64_t words, int64_t n, int64_t parts = 1, const Edit& edit = nullptr) {
    const std::span a = pages_[0].floats(m * words, true), packed = pages_[1].floats(packed_size(words, n), true);
    const std::span c = pages_[2].floats(m * n, true), addend = pages_[3].floats(n, true);
    for (const std::span<float> operand : {a, packed, addend})
      for (std::byte& byte : std::as_writable_bytes(operand)) byte = static_cast<std::byte>(random_());
    if (edit) edit(std::as_writable_bytes(a), std::as_writable_bytes(packed));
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
  const auto extreme = [](std::span<std::byte> rows, std::span<std::byte> weights) {
    std::ranges::fill(rows, std::byte{255});
    std::ranges::fill(weights, std::byte{128});
  };
  for (const int64_t m : {1, 2, 6}) check(m, 64, 64, 1, extreme);
}

TEST_P(ByteMatmul, IsExactWithSmallWeights) {
  const auto halved = [](std::span<std::byte>, std::span<std::byte> weights) {
    for (std::byte& weight : weights) weight = static_cast<std::byte>(static_cast<int8_t>(weight) / 2);
  };
  for (int64_t m = 2; m <= 7; ++m)
    for (const int64_t n : {7, 16, 48, 70}) check(m, 9, n, 1, halved);
}

TEST_P(ByteMatmul, FindsOnePairThatWouldSaturate) {
  for (const auto [first, second] : {std::pair(64, 63), {64, 64}, {65, 64}, {-64, -64}, {-65, -64}, {127, -128}})
    for (size_t pair = 0; pair < 128; ++pair)
      check(6, 1, 64, 1, [&](std::span<std::byte> rows, std::span<std::byte> weights) {
        std::ranges::fill(rows, std::byte{255});
        std::ranges::fill(weights, std::byte{1});
        weights[2 * pair] = static_cast<std::byte>(first);
        weights[2 * pair + 1] = static_cast<std::byte>(second);
      });
}

INSTANTIATE_TEST_SUITE_P(, ByteMatmul, each_integer_target(), integer_target_name);

}  // namespace
}  // namespace pliant::matrix
