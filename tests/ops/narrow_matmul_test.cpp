#include "tests/ops/matrix_tester.h"
#include "vm/core/half.h"

namespace pliant::matrix {
namespace {

// Random weights, packed by the words of narrow_format.h and not by its functions.
struct RandomWeights {
  RandomWeights(NarrowFormat form, int64_t depth, int64_t n)
      : format(form), k(depth), values(k * n), scales(k * n), centred(k * n) {
    const int bits = format.type == WeightType::int4 ? 4 : 8;
    const int64_t blocks = format.is_half() ? 0 : (k + format.block - 1) / format.block;
    const int64_t zero_rows = format.has_zeros ? (blocks + 3) / 4 : 0, block_rows = 1 + format.block * bits / 32;
    const int64_t rows = format.is_half() ? k : zero_rows + blocks * block_rows;
    bytes.resize(packed_size(rows, n) * (format.is_half() ? 2 : 4));
    std::minstd_rand random(k + n);
    std::uniform_real_distribution<float> real(-1, 1);
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t l = 0; l < k && format.is_half(); ++l) {
        const bool is_f16 = format.type == WeightType::f16;
        const uint16_t code = is_f16 ? half::from_float(real(random)) : std::bit_cast<uint32_t>(real(random)) >> 16;
        std::memcpy(&bytes[2 * packed_index(k, l, j)], &code, 2);
        values[j * k + l] = is_f16 ? half::to_float(code) : std::bit_cast<float>(uint32_t{code} << 16);
      }
      for (int64_t block = 0; block < blocks; ++block) {
        const int zero = format.has_zeros ? static_cast<int>(random() % (1U << bits)) : 1 << (bits - 1);
        if (format.has_zeros) bytes[4 * packed_index(rows, block / 4, j) + block % 4] = zero;
        const float scale = real(random);
        const int64_t first_row = zero_rows + block * block_rows;
        std::memcpy(&bytes[4 * packed_index(rows, first_row, j)], &scale, 4);
        for (int64_t i = 0, l = block * format.block; i < format.block; ++i, ++l) {
          const int code = static_cast<int>(random() % (1U << bits));
          bytes[4 * packed_index(rows, first_row + 1 + i * bits / 32, j) + i % 4] |=
              bits == 4 && i % 8 >= 4 ? code << 4 : code;
          if (l >= k) continue;
          centred[j * k + l] = code - zero;
          scales[j * k + l] = scale;
          values[j * k + l] = static_cast<float>(code - zero) * scale;
        }
      }
    }
  }

  float times(float sum, const float* row, int64_t j) const {
    for (int64_t l = 0; l < k; ++l) sum = fmaf(row[l], values[j * k + l], sum);
    return sum;
  }

  float times_rounded(float sum, const float* row, int64_t j) const {
    for (int64_t first = 0; first < k; first += format.block) {
      const int64_t last = std::min(first + format.block, k);
      float largest = 0;
      for (int64_t l = first; l < last; ++l) largest = std::max(largest, std::abs(row[l]));
      int64_t exact = 0;
      for (int64_t l = first; l < last; ++l) exact += std::lrint(row[l] * (127 / largest)) * centred[j * k + l];
      sum = fmaf(static_cast<float>(exact) * scales[j * k + first], largest / 127, sum);
    }
    return sum;
  }

  NarrowFormat format;
  int64_t k;
  std::vector<uint8_t> bytes;
  std::vector<float> values, scales;  // These three go column by column.
  std::vector<int> centred;
};

constexpr NarrowFormat kNarrowFormats[] = {
    {WeightType::f16},       {WeightType::bf16},           {WeightType::int4, 32},       {WeightType::int4, 8, true},
    {WeightType::int8, 104}, {WeightType::int8, 16, true}, {WeightType::int8, 512, true}};

class NarrowWeights : public testing::TestWithParam<Target> {
 protected:
  // Every instruction set, row count and split must give the bits of one reference, and write nothing else.
  void check(int64_t m, int64_t k, int64_t n, int64_t parts = 1) {
    for (const NarrowFormat& format : kNarrowFormats) {
      const RandomWeights weights(format, k, n);
      for (int64_t rounds = format.block > kLongestBlock ? 1 : 0; rounds < (format.is_half() ? 1 : 2); ++rounds) {
        const std::span c = run(weights, m, n, rounds, parts, fill_randomly);
        std::vector<float> expected(c.size(), NAN);
        for (int64_t i = 0; i < m; ++i) {
          for (int64_t j = 0; j < n; ++j) {
            const float start = m % 2 == 0 ? 0 : addend_[j], *row = a_.data() + i * k;
            expected[i * (n + 1) + j] = rounds ? weights.times_rounded(start, row, j) : weights.times(start, row, j);
          }
        }
        EXPECT_TRUE(same_bits(c, expected)) << m << "x" << k << "x" << n << ", type " << static_cast<int>(format.type)
                                            << ", block " << format.block << ", rounding " << rounds;
      }
    }
  }

  std::span<float> run(const RandomWeights& weights, int64_t m, int64_t n, int64_t rounds, int64_t parts,
                       void (*fill_rows)(std::span<float>)) {
    const std::span c = pages_[0].floats(m * (n + 1) - 1, true),
                    packed = pages_[1].floats(weights.bytes.size() / 4, true);
    a_ = pages_[2].floats(m * weights.k, true);
    addend_ = pages_[3].floats(n, true);
    std::ranges::copy(std::as_bytes(std::span(weights.bytes)), std::as_writable_bytes(packed).begin());
    fill_rows(a_);
    fill_randomly(addend_);
    std::ranges::fill(c, NAN);
    const NarrowFormat& format = weights.format;
    call(kNarrowMatmul, GetParam(), {c.data(), a_.data(), packed.data(), m % 2 == 0 ? nullptr : addend_.data()},
         {m, n, weights.k, n + 1, weights.k, 0, static_cast<int64_t>(format.type), format.block, format.has_zeros,
          rounds},
         parts);
    return c;
  }

 private:
  static constexpr size_t kBytes = 1 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
  std::span<float> a_, addend_;
};

TEST_P(NarrowWeights, GiveTheSameBitsInEveryShapeOfTile) {
  for (int64_t m = 1; m <= 7; ++m)
    for (const int64_t n : {5, 32, 48, 81}) check(m, 40, n);
}

TEST_P(NarrowWeights, GiveTheSameBitsAtAnyDepthAndOnAnyThreads) {
  for (const int64_t k : {0, 1, 32, 208, 1100}) check(1, k, 16);
  for (int repeat = 0; repeat < 2; ++repeat) check(1, 300, 140, 3);
  check(25, 300, 19);
  check(50, 33, 70, 2);
}

TEST_P(NarrowWeights, ARowThatIsNotFiniteSpoilsOnlyItselfAndZerosGiveZeros) {
  const std::span c = run(RandomWeights({WeightType::int8, 8}, 8, 16), 4, 16, 1, 1, [](std::span<float> rows) {
    std::ranges::fill(rows, 0.0F);
    rows[3] = NAN;
    rows[8] = INFINITY;
    rows[16] = 1e-42F;
  });
  for (int64_t j = 0; j < 16; ++j) {
    EXPECT_FALSE(std::isfinite(c[j]) || std::isfinite(c[17 + j]));
    EXPECT_NEAR(c[34 + j], 0, 1e-38);
    EXPECT_EQ(c[51 + j], 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, NarrowWeights, each_integer_target(), integer_target_name);

}  // namespace
}  // namespace pliant::matrix
