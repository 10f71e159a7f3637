#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

using Axis = Strided::Axis;

struct ConvolveCase {
  std::vector<Axis> positions, taps;
  int64_t run, n;
  int64_t groups = 1;
  bool has_bias = true;
  int64_t parts = 1;
};

std::vector<int64_t> offsets_of(const std::vector<Axis>& axes) {
  std::vector<int64_t> offsets{0};
  for (const Axis axis : axes) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets)
      for (int64_t i = 0; i < axis.size; ++i) finer.push_back(offset + i * axis.stride);
    offsets = std::move(finer);
  }
  return offsets;
}

void append_axes(std::vector<int64_t>& arguments, const std::vector<Axis>& axes, int64_t count) {
  for (int64_t unused = std::ssize(axes); unused < count; ++unused) arguments.insert(arguments.end(), {1, 0});
  for (const Axis axis : axes) arguments.insert(arguments.end(), {axis.size, axis.stride});
}

class Convolve : public testing::TestWithParam<Target> {
 protected:
  // The groups' runs lie side by side, as the channels of an image do.
  void check(const ConvolveCase& t) {
    const std::vector<int64_t> positions = offsets_of(t.positions), taps = offsets_of(t.taps);
    const int64_t k = std::ssize(taps) * t.run, group_size = packed_size(k, t.n);
    const bool reads = !positions.empty() && k > 0;
    const auto a = pages_[0].floats(reads ? positions.back() + taps.back() + t.groups * t.run : 0, true);
    const auto packed = pages_[1].floats(t.groups * group_size, true), bias = pages_[2].floats(t.groups * t.n, true);
    const auto c = pages_[3].floats(positions.size() * t.groups * t.n, true);
    for (const std::span<float> operand : {a, packed, bias, c}) fill_randomly(operand);

    std::vector<float> expected;
    for (const int64_t position : positions) {
      for (int64_t output = 0; output < t.groups * t.n; ++output) {
        const int64_t group = output / t.n;
        float sum = t.has_bias ? bias[output] : 0;
        for (int64_t l = 0; l < k; ++l) {
          sum = fmaf(a[position + group * t.run + taps[l / t.run] + l % t.run],
                     packed[group * group_size + packed_index(k, l, output % t.n)], sum);
        }
        expected.push_back(sum);
      }
    }

    std::vector<int64_t> integers = {t.n, t.run, t.groups, t.run, group_size, t.n};
    append_axes(integers, t.positions, 1 + kWindowAxes);
    append_axes(integers, t.taps, kWindowAxes);
    call(kConvolvePatches, GetParam(), {c.data(), a.data(), packed.data(), t.has_bias ? bias.data() : nullptr},
         integers, t.parts);
    EXPECT_TRUE(same_bits(c, expected)) << positions.size() << " positions, " << taps.size() << " taps of " << t.run
                                        << ", " << t.n << " outputs, " << t.parts << " parts";
  }

 private:
  static constexpr size_t kBytes = 4 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
};

TEST_P(Convolve, EveryTileShape) {
  for (int64_t m = 1; m <= 7; ++m) {
    for (int64_t n = 1; n <= 70; ++n)
      check({.positions = {{m, 5}}, .taps = {{2, 10}}, .run = 5, .n = n, .has_bias = n % 3 != 0});
  }
}

TEST_P(Convolve, TilesThatCrossRowsAndImages) {
  check({.positions = {{2, 400}, {2, 150}, {3, 42}, {5, 3}}, .taps = {{2, 150}, {3, 21}, {3, 3}}, .run = 3, .n = 19});
}

TEST_P(Convolve, GroupsInAnySplitOfTheRange) {
  for (const int64_t parts : {1, 2, 7, 1024}) {
    check({.positions = {{61, 12}}, .taps = {{3, 12}}, .run = 4, .n = 5, .groups = 3, .parts = parts});
    check({.positions = {{2, 8}}, .taps = {{3, 8}}, .run = 4, .n = 83, .groups = 2, .parts = parts});
  }
}

TEST_P(Convolve, CacheBlocksKeepTheOrderOfSums) {
  check({.positions = {{8, 1000}}, .taps = {{2, 2000}}, .run = 1000, .n = 19});
  check({.positions = {{8, 100}}, .taps = {{11, 200}}, .run = 100, .n = 19});
  check({.positions = {{8, 1}}, .taps = {{300, 2}}, .run = 1, .n = 19});
  check({.positions = {{1601, 2}}, .taps = {{2, 4}}, .run = 2, .n = 3});
  check({.positions = {{7, 250}}, .taps = {{3, 250}}, .run = 250, .n = 420});
}

TEST_P(Convolve, EmptySizes) {
  check({.positions = {{0, 3}}, .taps = {{2, 3}}, .run = 3, .n = 4});
  check({.positions = {{3, 3}}, .taps = {{0, 3}}, .run = 3, .n = 4});
  check({.positions = {{3, 0}}, .taps = {{2, 0}}, .run = 0, .n = 4, .has_bias = false});
  check({.positions = {{3, 3}}, .taps = {{2, 3}}, .run = 3, .n = 0});
}

INSTANTIATE_TEST_SUITE_P(, Convolve, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant::matrix
