#include <optional>

#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

struct Along {
  int64_t size, taps;
  int64_t before = 0, after = 0, stride = 1, dilation = 1;

  int64_t positions() const { return (before + size + after - (taps - 1) * dilation - 1) / stride + 1; }
};

struct WindowCase {
  Along down, across;
  int64_t run, n;
  int64_t groups = 1, batch = 1, parts = 1;
  bool is_depthwise = false;
  double tolerance = 0;          // Without one, the sums must be in order.
  std::optional<float> outlier;  // One element of the input.
};

// An epilogue whose result shows that it met each sum once, and knew its place.
float finished(float sum, int64_t row, int64_t column) { return 2 * sum + static_cast<float>((3 * row + column) % 5); }

int32_t finish_block(const Slot* slots, int64_t, int64_t, const void*, const Stop&) {
  for (int64_t row = 0; row < slots[kRowCountSlot].integer; ++row) {
    for (int64_t column = 0; column < slots[kColumnCountSlot].integer; ++column) {
      const int64_t at = row * slots[kRowStrideSlot].integer + column;
      static_cast<float*>(slots[kTargetSlot].address)[at] =
          finished(static_cast<float*>(slots[kAddressSlot].address)[at], slots[kFirstRowSlot].integer + row,
                   slots[kFirstColumnSlot].integer + column);
    }
  }
  return 0;
}

class Window : public testing::TestWithParam<Target> {
 protected:
  void check(const WindowCase& t) {
    const int64_t channels = t.groups * t.run, columns = t.groups * t.n, taps = t.down.taps * t.across.taps;
    const int64_t k = taps * t.run, group_size = t.is_depthwise ? k : packed_size(k, t.n);
    const int64_t line = t.across.size * channels, rows = t.batch * t.down.positions() * t.across.positions();
    is_upper_ = !is_upper_;
    const auto a = pages_[0].floats(t.batch * t.down.size * line, is_upper_);
    const auto weights = pages_[1].floats(t.groups * group_size, is_upper_),
               bias = pages_[2].floats(columns, is_upper_);
    const auto c = pages_[3].floats(rows * columns, is_upper_);
    for (const std::span<float> operand : {a, weights, bias, c}) fill_randomly(operand);
    if (t.outlier) a[a.size() / 3] = *t.outlier;

    const auto sum_at = [&](int64_t row, int64_t column) {
      const int64_t item = row / t.across.positions() / t.down.positions(), group = column / t.n;
      float sum = bias[column];
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto place = [](const Along& axis, int64_t position, int64_t own) {
          return position % axis.positions() * axis.stride + own * axis.dilation - axis.before;
        };
        const int64_t y = place(t.down, row / t.across.positions(), tap / t.across.taps),
                      x = place(t.across, row, tap % t.across.taps);
        if (y < 0 || y >= t.down.size || x < 0 || x >= t.across.size) continue;
        const float* pixel = &a[(item * t.down.size + y) * line + x * channels + group * t.run];
        if (t.is_depthwise) sum = fmaf(pixel[column], weights[tap * t.n + column], sum);
        for (int64_t l = 0; !t.is_depthwise && l < t.run; ++l)
          sum = fmaf(pixel[l], weights[group * group_size + packed_index(k, tap * t.run + l, column % t.n)], sum);
      }
      return sum;
    };
    std::vector<float> expected;
    expected.reserve(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i)
      expected.push_back(finished(sum_at(i / columns, i % columns), i / columns, i % columns));

    std::vector<int64_t> integers = {t.n,     t.run,   t.groups,          t.run, group_size, t.n,
                                     columns, t.batch, t.down.size * line};
    for (const auto& [axis, step] :
         {std::pair(Along{1, 1}, int64_t{0}), std::pair(t.down, line), std::pair(t.across, channels)})
      integers.insert(integers.end(),
                      {axis.size, step, axis.positions(), axis.taps, axis.stride, axis.dilation, axis.before});
    const BoundKernel epilogue{.function = finish_block};
    integers.insert(integers.end(), {0, 0, 0, reinterpret_cast<int64_t>(&epilogue), 0});
    call(t.is_depthwise ? kDepthwiseConvolve : kConvolve, GetParam(), {c.data(), a.data(), weights.data(), bias.data()},
         integers, t.parts);
    SCOPED_TRACE(testing::Message() << t.down.size << " by " << t.across.size << ", " << t.across.taps << " taps, "
                                    << t.run << " to " << t.n << ", " << t.parts << " parts");
    if (t.tolerance == 0) {
      EXPECT_TRUE(same_bits(c, expected));
      return;
    }
    EXPECT_FALSE(same_bits(c, expected)) << "the case is meant for Winograd's method";
    for (size_t i = 0; i < c.size(); ++i)
      ASSERT_TRUE(c[i] == expected[i] || std::abs(c[i] - expected[i]) <= t.tolerance + 1e-5 * std::abs(expected[i]))
          << c[i] << ", not " << expected[i];
  }

 private:
  static constexpr size_t kBytes = 1 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
  bool is_upper_ = false;
};

TEST_P(Window, PaddingIsZerosThatAreNowhereInMemory) {
  for (const int64_t parts : {1, 5}) {
    check({.down = {9, 3, 1, 1, 2}, .across = {20, 3, 1, 1, 2}, .run = 3, .n = 19, .batch = 2, .parts = parts});
    check({.down = {4, 2, 3, 0}, .across = {5, 4, 7, 6, 1, 3}, .run = 5, .n = 70, .parts = parts});
    check({.down = {1, 1}, .across = {9, 3, 1, 1}, .run = 801, .n = 7, .parts = parts});
    check({.down = {1, 1}, .across = {12, 301, 150, 150}, .run = 4, .n = 7, .parts = parts});
    check({.down = {6, 3, -1, 0}, .across = {7, 3, -2, 2}, .run = 2, .n = 4, .parts = parts});
  }
}

TEST_P(Window, GroupsShareAStrip) {
  for (const int64_t parts : {1, 3, 1024}) {
    check({.down = {9, 3, 1, 1}, .across = {17, 3, 1, 1}, .run = 4, .n = 4, .groups = 9, .parts = parts});
    check({.down = {2, 3, 1, 1}, .across = {2, 3, 1, 1}, .run = 8, .n = 8, .groups = 9, .parts = parts});
    check({.down = {2, 3, 1, 1}, .across = {3, 3, 1, 1}, .run = 100, .n = 35, .groups = 2, .parts = parts});
  }
}

TEST_P(Window, DepthwiseWithEachKindOfTile) {
  for (const int64_t channels : {3, 8, 21, 64})
    for (const int64_t taps : {2, 3, 5, 7})
      for (const auto& [stride, dilation] : {std::pair(1, 1), std::pair(2, 1), std::pair(1, 3), std::pair(3, 2)})
        for (const int64_t size : {2, 43})
          check({.down = {3, 3, 1, 1},
                 .across = {size, taps, taps * dilation / 2, taps * dilation / 2, stride, dilation},
                 .run = channels,
                 .n = channels,
                 .parts = taps,
                 .is_depthwise = true});
}

// A sum of 9 * 40 terms has a rounding error of about 1e-5 itself.
TEST_P(Window, WinogradWithEachSizeOfTile) {
  for (const int64_t parts : {1, 7}) {
    check({.down = {35, 3, 1, 1}, .across = {30, 3, 1, 1}, .run = 40, .n = 35, .parts = parts, .tolerance = 2e-4});
    check({.down = {6, 3, 1, 1}, .across = {8, 3}, .run = 133, .n = 80, .batch = 2, .parts = parts, .tolerance = 2e-4});
  }
}

TEST_P(Window, WinogradWithGroupsAndDilations) {
  check({.down = {21, 3, 2, 2, 1, 2},
         .across = {23, 3, 3, 3, 1, 3},
         .run = 32,
         .n = 33,
         .groups = 2,
         .parts = 5,
         .tolerance = 2e-4,
         .outlier = HUGE_VALF});
}

TEST_P(Window, WinogradKeepsAnOutlierWhereItBelongs) {
  for (const float outlier : {HUGE_VALF, -1e9F})
    check({.down = {16, 3, 1, 1}, .across = {16, 3, 1, 1}, .run = 40, .n = 35, .tolerance = 2e-4, .outlier = outlier});
}

INSTANTIATE_TEST_SUITE_P(, Window, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant::matrix
