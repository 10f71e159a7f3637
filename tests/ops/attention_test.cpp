#include "tests/ops/matrix_tester.h"

namespace pliant::matrix {
namespace {

struct AttentionCase {
  int64_t queries, keys, width, value_width;
  int64_t heads = 1, group = 1;
  int64_t window = INT32_MAX;  // How many keys a query sees, up to its own, which is as far from the end as it is.
  float penalty = -HUGE_VALF;
  bool has_transposed_keys = false;
};

bool is_visible(const AttentionCase& t, int64_t query, int64_t key) {
  const int64_t age = query + t.keys - t.queries - key;
  return age >= 0 && age < t.window;
}

int32_t score_block(const Slot* slots, int64_t, int64_t, const void* state, const Stop&) {
  const AttentionCase& t = *static_cast<const AttentionCase*>(state);
  for (int64_t row = 0; row < slots[kRowCountSlot].integer; ++row) {
    float* scores = static_cast<float*>(slots[kTargetSlot].address) + row * slots[kRowStrideSlot].integer;
    for (int64_t column = 0; column < slots[kColumnCountSlot].integer; ++column)
      if (!is_visible(t, slots[kFirstRowSlot].integer + row, slots[kFirstColumnSlot].integer + column))
        scores[column] += t.penalty;
  }
  return 0;
}

class Attend : public testing::TestWithParam<Target> {
 protected:
  void check(const AttentionCase& t) {
    SCOPED_TRACE(testing::Message() << t.queries << " queries, " << t.keys << " keys, widths " << t.width << " and "
                                    << t.value_width);
    is_upper_ = !is_upper_;
    const int64_t rows = t.heads * t.group * t.queries;
    const auto q = pages_[0].floats(rows * t.width, is_upper_),
               k = pages_[1].floats(t.heads * t.keys * t.width, is_upper_);
    const auto v = pages_[2].floats(t.heads * t.keys * t.value_width, is_upper_);
    const auto y = pages_[3].floats(rows * t.value_width, is_upper_);
    for (const std::span<float> operand : {q, k, v}) fill_randomly(operand);
    const int64_t key_stride = t.has_transposed_keys ? 1 : t.width, within_key = t.has_transposed_keys ? t.keys : 1;

    const BoundKernel scoring{.function = score_block, .state = &t};
    const auto attend = [&](int64_t mask_axes, int64_t parts) {
      std::ranges::fill(y, NAN);
      // clang-format off
      call(kAttention, GetParam(), {y.data(), q.data(), k.data(), v.data(), nullptr},
           {1, t.heads, t.group, t.queries, t.keys, t.width, t.value_width,
            0, t.group * t.queries * t.value_width, t.queries * t.value_width, t.value_width,
            0, t.group * t.queries * t.width, t.queries * t.width, t.width, 1,
            0, t.keys * t.width, 0, key_stride, within_key,
            0, t.keys * t.value_width, 0, t.value_width, 1,
            0, 0, 0, 0, 0, static_cast<int64_t>(EmptyRows::zeros), mask_axes, reinterpret_cast<int64_t>(&scoring), 0},
           parts);
      // clang-format on
    };
    attend(kNoMask, 1);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t head = row / t.queries / t.group;
      std::vector<double> sums(t.value_width);
      double total = 0;
      for (int64_t key = 0; key < t.keys; ++key) {
        if (!is_visible(t, row % t.queries, key)) continue;
        double score = 0;
        for (int64_t l = 0; l < t.width; ++l)
          score += double{q[row * t.width + l]} * k[head * t.keys * t.width + key * key_stride + l * within_key];
        const double weight = std::exp(score);
        total += weight;
        for (int64_t l = 0; l < t.value_width; ++l) sums[l] += weight * v[(head * t.keys + key) * t.value_width + l];
      }
      for (int64_t l = 0; l < t.value_width; ++l)
        ASSERT_NEAR(y[row * t.value_width + l], total == 0 ? 0 : sums[l] / total, 5e-6) << "in row " << row;
    }

    // Neither skipping nor threads change a bit.
    const std::vector<float> whole(y.begin(), y.end());
    for (const int64_t mask_axes : {0, kAttentionBatchAxes}) {
      attend(mask_axes, 1 + mask_axes);
      EXPECT_TRUE(same_bits(y, whole));
    }
  }

 private:
  static constexpr size_t kBytes = 1 << 20;
  GuardedPages pages_[4] = {GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes), GuardedPages(kBytes)};
  bool is_upper_ = false;
};

TEST_P(Attend, FewQueriesReadKeysAndValuesWhereTheyLie) {
  for (const int64_t width : {1, 3, 4, 10, 24, 32})
    for (const int64_t keys : {0, 1, 7, 70})
      for (const int64_t group : {1, 5})
        for (const bool has_transposed_keys : {false, true})
          check({.queries = 1 + keys % 2,
                 .keys = keys,
                 .width = width,
                 .value_width = 5 * width,
                 .group = group,
                 .has_transposed_keys = has_transposed_keys});
}

TEST_P(Attend, ManyQueriesMeetSeveralBlocksOfKeys) {
  check({.queries = 53, .keys = 600, .width = 5, .value_width = 3, .heads = 2});
  check({.queries = 7, .keys = 150, .width = 64, .value_width = 200, .group = 4, .has_transposed_keys = true});
  check({.queries = 90, .keys = 40, .width = 8, .value_width = 8});
}

TEST_P(Attend, AWindowHidesBothEnds) {
  for (const float penalty : {-HUGE_VALF, -3e38F, -10000.0F}) {
    check({.queries = 100, .keys = 590, .width = 4, .value_width = 4, .group = 2, .window = 45, .penalty = penalty});
    check({.queries = 1, .keys = 1100, .width = 16, .value_width = 16, .group = 3, .window = 600, .penalty = penalty});
  }
}

INSTANTIATE_TEST_SUITE_P(, Attend, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant::matrix
