#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/shape/dim_table.h"
#include "vm/core/error.h"

namespace pliant {

void PrintTo(const Dim& dim, std::ostream* out) { *out << to_string(dim); }

namespace {

constexpr int kSeeds = 400, kFormulasPerSeed = 40;
constexpr size_t kPoints = 12;
constexpr int64_t kLargestValue = 1 << 20, kLargestWeight = 40;

int64_t rounded_down(int64_t a, int64_t b) { return std::llround(std::floor(1.0 * a / b)); }
int64_t rounded_up(int64_t a, int64_t b) { return std::llround(std::ceil(1.0 * a / b)); }

// A Dim beside the values that plain integers give for it, at a few random points.
struct Formula {
  Dim dim;
  std::vector<int64_t> values;
};

struct Rule {
  const char* name;
  Dim (*symbolic)(const Dim&, const Dim&);
  int64_t (*plain)(int64_t, int64_t);
  bool (*is_defined)(int64_t, int64_t) = [](int64_t, int64_t) { return true; };
};

bool can_divide(int64_t, int64_t b) { return b != 0; }
bool can_broadcast(int64_t a, int64_t b) { return a >= 0 && b >= 0 && (a == b || a == 1 || b == 1); }

const Rule kRules[] = {
    {"+", operator+, [](int64_t a, int64_t b) { return a + b; }},
    {"-", operator-, [](int64_t a, int64_t b) { return a - b; }},
    {"*", operator*, [](int64_t a, int64_t b) { return a * b; }},
    {"floor_div", floor_div, rounded_down, can_divide},
    {"ceil_div", ceil_div, rounded_up, can_divide},
    {"mod", mod, [](int64_t a, int64_t b) { return a - b * rounded_down(a, b); }, can_divide},
    {"min", min, [](int64_t a, int64_t b) { return std::min(a, b); }},
    {"max", max, [](int64_t a, int64_t b) { return std::max(a, b); }},
    {"broadcast", broadcast, [](int64_t a, int64_t b) { return a == 1 ? b : a; }, can_broadcast},
    {"equal", equal, [](int64_t a, int64_t b) -> int64_t { return a == b; }},
    {"not_equal", not_equal, [](int64_t a, int64_t b) -> int64_t { return a != b; }},
    {"less", less, [](int64_t a, int64_t b) -> int64_t { return a < b; }},
    {"less_equal", less_equal, [](int64_t a, int64_t b) -> int64_t { return a <= b; }},
    {"select", [](const Dim& a, const Dim& b) { return select(less(a, 3), b, a); },
     [](int64_t a, int64_t b) { return a < 3 ? b : a; }},
};

class RandomDims {
 public:
  explicit RandomDims(int seed) : random_(seed) {
    add_leaf(table_.size_symbol("n"), [&](size_t) { return between(0, 9); });
    add_leaf(table_.size_symbol("m"), [&](size_t at) { return between(0, 1) ? 1 : leaves_[0].values[at]; });
    add_leaf(table_.symbol({1, 6}, "k"), [&](size_t) { return between(1, 6); });
    add_leaf(table_.symbol({}, "x"), [&](size_t) { return between(-40, 40); });
    add_leaf(table_.symbol({-5, -1}, "y"), [&](size_t) { return between(-5, -1); });
    const auto below_k = [&](size_t at) { return between(0, leaves_[2].values[at] - 1); };
    add_leaf(table_.counter(leaves_[2].dim, "t"), below_k);
    add_leaf(table_.index(0, leaves_[2].dim), below_k);
    formulas_ = leaves_;
  }

  void check_one_more() {
    const Rule& rule = kRules[between(0, std::ssize(kRules) - 1)];
    const Formula a = pick(), b = pick();
    const bool is_proved = proves_less_equal(a.dim, b.dim);
    Formula result;
    for (size_t at = 0; at < kPoints; ++at) {
      ASSERT_TRUE(!is_proved || a.values[at] <= b.values[at]) << to_string(a.dim) << " <= " << to_string(b.dim);
      if (!rule.is_defined(a.values[at], b.values[at])) return;
      result.values.push_back(rule.plain(a.values[at], b.values[at]));
    }
    result.dim = rule.symbolic(a.dim, b.dim);
    SCOPED_TRACE(to_string(a.dim) + " `" + rule.name + "` " + to_string(b.dim) + " gave " + to_string(result.dim));
    for (size_t at = 0; at < kPoints; ++at) {
      ASSERT_EQ(value_at(result.dim, at), Dim(result.values[at]));
      ASSERT_LE(result.dim.range().low, result.values[at]);
      ASSERT_GE(result.dim.range().high, result.values[at]);
    }
    const auto is_small = [](int64_t value) { return std::abs(value) <= kLargestValue; };
    if (result.dim.weight() <= kLargestWeight && std::ranges::all_of(result.values, is_small))
      formulas_.push_back(result);
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  void add_leaf(const Dim& dim, const std::function<int64_t(size_t)>& value) {
    Formula leaf{dim};
    for (size_t at = 0; at < kPoints; ++at) leaf.values.push_back(value(at));
    leaves_.push_back(leaf);
  }

  Formula pick() {
    if (between(0, 3) > 0) return formulas_[between(0, std::ssize(formulas_) - 1)];
    const int64_t constant = between(-4, 8);
    return {constant, std::vector(kPoints, constant)};
  }

  Dim value_at(const Dim& dim, size_t at) const {
    return substitute(dim, [&](const Atom& leaf) {
      return std::optional<Dim>(std::ranges::find(leaves_, leaf.self, &Formula::dim)->values[at]);
    });
  }

  std::mt19937_64 random_;
  DimTable table_;
  std::vector<Formula> leaves_, formulas_;
};

TEST(Dim, ValuesRangesAndProofsAgreeWithPlainIntegers) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    RandomDims dims(seed);
    for (int i = 0; i < kFormulasPerSeed; ++i) ASSERT_NO_FATAL_FAILURE(dims.check_one_more()) << "seed " << seed;
  }
}

class Sizes : public testing::Test {
 protected:
  DimTable table;
  const Dim n = table.size_symbol("n"), m = table.size_symbol("m");
};

TEST_F(Sizes, EqualPolynomialsAreTheSame) {
  EXPECT_EQ((n + m) * (n - m), n * n - m * m);
  EXPECT_EQ(n + 1 - n, Dim(1));
  EXPECT_EQ(min(n, m), min(m, n));
  EXPECT_NE(n, m);
}

TEST_F(Sizes, DivisionUndoesMultiplication) {
  EXPECT_EQ(floor_div(n * m * 6, m * 2), n * 3);
  EXPECT_EQ(floor_div(n * 4 + 3, 4), n);
  EXPECT_EQ(mod(n * 4 + 3, 4), Dim(3));
  EXPECT_EQ(floor_div(floor_div(n, 2), 3), floor_div(n, 6));
  EXPECT_FALSE(divide_exactly(n + 1, 2));
}

TEST_F(Sizes, AFlatIndexSplitsIntoItsRowAndColumn) {
  const Dim row = table.index(0, n), column = table.index(1, m);
  EXPECT_EQ(floor_div(row * m + column, m), row);
  EXPECT_EQ(mod(row * m + column, m), column);
}

TEST_F(Sizes, ASizeMayBeZeroOrOne) {
  EXPECT_TRUE(proves_less_equal(0, n));
  EXPECT_FALSE(proves_less_equal(1, n));
  EXPECT_NE(broadcast(n, m), max(n, m));
  EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(n, m));
}

TEST_F(Sizes, BroadcastingWithAClampedCopyChangesNothing) {
  EXPECT_EQ(broadcast(n, min(n, 512)), n);
  EXPECT_EQ(broadcast(min(n, 512), n), n);
  EXPECT_NE(broadcast(n, max(n, 512)), n);
}

TEST(Dim, NestingPastTheLimitIsRefused) {
  DimTable table;
  const Dim divisor = table.size_symbol();
  Dim size = table.size_symbol();
  for (int depth = 1; depth < 4096; ++depth) size = floor_div(size + 1, divisor);
  EXPECT_THROW(floor_div(size + 1, divisor), Error);
}

TEST_F(Sizes, AHeavySizeDoesNotGrowWithEachUse) {
  Dim heavy = n;
  while (is_modest(heavy)) heavy = max(heavy * 2, m) - min(heavy, m);
  EXPECT_EQ(floor_div(heavy, 1), heavy);
  EXPECT_EQ(broadcast(broadcast(heavy, m), m), broadcast(heavy, m));
}

TEST_F(Sizes, TheEndOfASliceMayBeTheLargestInteger) {
  EXPECT_EQ(clamp(saturating::kMax, 0, n), n);
  EXPECT_EQ(clamp(saturating::kMin, 0, n), Dim(0));
}

}  // namespace
}  // namespace pliant
