#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "tests/codegen/kernel_test.h"

namespace pliant::testing {
namespace {

constexpr double kMaxUlp = 4;

struct Function {
  Operation operation;
  Number (*reference)(Number);
};

constexpr Function kFunctions[] = {
    {Operation::exp, std::exp},
    {Operation::expm1, std::expm1},
    {Operation::log, std::log},
    {Operation::log1p, std::log1p},
    {Operation::tanh, std::tanh},
    {Operation::erf, std::erf},
    {Operation::erfc, std::erfc},
    {Operation::sin, std::sin},
    {Operation::cos, std::cos},
    {Operation::tan, std::tan},
    {Operation::asin, std::asin},
    {Operation::acos, std::acos},
    {Operation::atan, std::atan},
    {Operation::sinh, std::sinh},
    {Operation::cosh, std::cosh},
    {Operation::asinh, std::asinh},
    {Operation::acosh, std::acosh},
    {Operation::atanh, std::atanh},
    {Operation::sigmoid, [](Number x) { return 1 / (1 + std::exp(-x)); }},
};

// Infinite for a wrong sign, or unless NaN, infinity and exact zero are met exactly.
template <typename T>
Number ulp_error(T actual, Number exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (exact == 0 || std::isinf(static_cast<T>(exact))) return actual == static_cast<T>(exact) ? 0 : INFINITY;
  return std::ldexp(std::abs(actual - exact), Limits::digits - std::max(std::ilogb(exact) + 1, Limits::min_exponent));
}

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
T any_bits(std::mt19937_64& random) {
  return std::bit_cast<T>(static_cast<Bits<T>>(random()));
}

template <typename T>
std::vector<T> with_both_signs(std::vector<T> values) {
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

template <typename T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  return with_both_signs<T>({0, Limits::denorm_min(), Limits::min(), 0.25, 0.5, 1, 1.5, 2, 3, 1 / Limits::epsilon() + 1,
                             2 / Limits::epsilon(), Limits::max(), INFINITY, NAN});
}

// Where results overflow, underflow or saturate, where methods change, and the closest to a multiple of pi / 2.
std::vector<float> edges(float) {
  return {0.5,      1,         4,      9,      17,      87.33654,      88.72284,
          89.41599, 103.97208, 0x1p13, 0x1p17, 0x1p-25, 0x1.f37c8ap95, 0x1.f37c8ap96};
}
std::vector<double> edges(double) {
  return {0.5,
          0.75,
          1,
          6,
          19,
          26.5,
          27.2,
          37,
          708.3964185322641,
          709.782712893384,
          710.4758600739439,
          745.1332191019411,
          0x1p28,
          0x1p30,
          0x1p-54,
          0x1.6ac5b262ca1ffp849,
          0x1.6ac5b262ca1ffp850};
}

template <typename T>
std::vector<T> sample_inputs() {
  std::vector<T> inputs = special_values<T>();
  for (T edge : with_both_signs(edges(T{}))) {
    for (int step = -20; step <= 20; ++step) inputs.push_back(std::bit_cast<T>(std::bit_cast<Bits<T>>(edge) + step));
  }
  for (int64_t n = 1; n < 10'000'000'000; n += 1 + n / 100) inputs.push_back(n * std::numbers::pi_v<Number> / 2);
  constexpr Bits<T> kPatterns = 43'003;
  for (Bits<T> n = 0; n < kPatterns; ++n) inputs.push_back(std::bit_cast<T>(n * (~Bits<T>{0} / kPatterns)));
  for (int n = -11'000; n <= 11'000; ++n) inputs.insert(inputs.end(), {n / T(14.7), n / T(100.1), n / T(3001)});
  return inputs;
}

class Math : public KernelTest {
 protected:
  // The results of vector code, after checking that scalar code gives the same bits.
  template <typename T>
  std::vector<T> compute(Operation operation, const std::vector<T>& x, const std::vector<T>& y = {}) const {
    DescriptionBuilder b;
    auto store_into = [&](int slot) {
      return [&, slot](Id i) {
        b.store(slot, i, b.apply(operation, b.load(kType<T>, 0, i), y.empty() ? 0 : b.load(kType<T>, 1, i)));
      };
    };
    b.vector_loop(b.argument(4), store_into(2));
    b.loop(b.argument(4), store_into(3));
    Array blank = Array::blank(kType<T>, std::ssize(x));
    Outcome outcome = compile(b).run({{array_of(x), array_of(y), blank, blank, std::ssize(x)}});
    EXPECT_EQ(difference(outcome.arrays[2], outcome.arrays[3]), "") << info(operation).name;
    std::vector<T> results(x.size());
    std::ranges::copy(outcome.arrays[2].bytes, reinterpret_cast<uint8_t*>(results.data()));
    return results;
  }

  template <typename T>
  void expect_functions() const {
    std::vector<T> x = sample_inputs<T>();
    for (auto [operation, reference] : kFunctions) {
      std::vector<T> results = compute(operation, x);
      auto error = [&](size_t i) { return ulp_error(results[i], reference(x[i])); };
      size_t i = 0;
      while (i + 1 < x.size() && error(i) <= kMaxUlp) ++i;
      EXPECT_LE(error(i), kMaxUlp) << fmt::format("{}({}) gave {}", info(operation).name, x[i], results[i]);
    }
  }

  template <typename T>
  void expect_saturation() const {
    using Floats = std::vector<T>;
    Floats x = {0, 50, INFINITY, -1e9, -INFINITY};
    EXPECT_EQ(compute(Operation::sigmoid, x), (Floats{0.5, 1, 1, 0, 0}));
    EXPECT_EQ(compute(Operation::tanh, x), (Floats{0, 1, 1, -1, -1}));
    EXPECT_EQ(compute(Operation::erf, x), (Floats{0, 1, 1, -1, -1}));
    EXPECT_EQ(compute<T>(Operation::exp, {0, -1e9}), (Floats{1, 0}));
    EXPECT_EQ(compute<T>(Operation::cos, {0}), Floats{1});
  }

  // pow or rem, on every pair of special values and on many that `draw` gives.
  template <typename T, typename Draw>
  void expect_pairs(Operation operation, Draw draw) const {
    std::vector<T> x;
    std::vector<T> y;
    auto add = [&](std::pair<T, T> pair) {
      x.push_back(pair.first);
      y.push_back(pair.second);
    };
    for (T first : special_values<T>())
      for (T second : special_values<T>()) add({first, second});
    std::mt19937_64 random(1);
    for (int i = 0; i < 50'000; ++i) add(draw(T{}, random, i));

    const bool is_power = operation == Operation::pow;
    std::vector<T> results = compute(operation, x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      const Number exact = is_power ? std::pow(Number{x[i]}, Number{y[i]}) : std::fmod(Number{x[i]}, Number{y[i]});
      ASSERT_LE(ulp_error(results[i], exact), is_power ? kMaxUlp : 0)
          << fmt::format("{}({}, {}) gave {}", operation, x[i], y[i], results[i]);
    }
  }

 private:
  template <typename T>
  static constexpr DType kType = sizeof(T) == 4 ? DType::f32 : DType::f64;

  template <typename T>
  static Array array_of(const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    return {kType<T>, {bytes, bytes + values.size() * sizeof(T)}};
  }
};

TEST_P(Math, F32FunctionsStayWithinFourUlp) { expect_functions<float>(); }
TEST_P(Math, F64FunctionsStayWithinFourUlp) { expect_functions<double>(); }

TEST_P(Math, FunctionsSaturateExactly) {
  expect_saturation<float>();
  expect_saturation<double>();
}

// Models spell pi and whole logarithms so.
TEST_P(Math, FamiliarF64ValuesAreTheNearest) {
  using std::numbers::pi;
  EXPECT_EQ(compute<double>(Operation::acos, {-1, 0, 1}), (std::vector{pi, pi / 2, 0.0}));
  EXPECT_EQ(compute<double>(Operation::asin, {1}), std::vector{pi / 2});
  EXPECT_EQ(compute<double>(Operation::atan, {1, INFINITY}), (std::vector{pi / 4, pi / 2}));
  EXPECT_EQ(compute<double>(Operation::log, {2, 8, 10, std::numbers::e}),
            (std::vector{std::numbers::ln2, 3 * std::numbers::ln2, std::numbers::ln10, 1.0}));
}

TEST_P(Math, PowersOverTheWholeRangeOfResults) {
  auto draw = []<typename T>(T, std::mt19937_64& random, int i) {
    using Limits = std::numeric_limits<T>;
    using Uniform = std::uniform_real_distribution<T>;
    T base = i % 2 ? any_bits<T>(random) : Uniform(-2, 2)(random);
    T exponent = Uniform(Limits::min_exponent - Limits::digits - 6, Limits::max_exponent + 2)(random) /
                 std::log2(std::abs(base));
    return std::pair(base, base < 0 ? std::round(exponent) : exponent);
  };
  expect_pairs<float>(Operation::pow, draw);
  expect_pairs<double>(Operation::pow, draw);
}

TEST_P(Math, WholePowersAreExact) {
  EXPECT_EQ(compute<float>(Operation::pow, {3, -3, 10, 7, 4095, 81}, {2, 5, 7, 1, 2, 0.5}),
            (std::vector<float>{9, -243, 1e7, 7, 16769025, 9}));

  std::vector<double> bases = {2, 2, 1e22, 0.25}, exponents = {1023, -1074, 0.5, -1.5};
  std::vector<double> powers = {0x1p1023, 0x1p-1074, 1e11, 8};
  for (int64_t base = 2; base < 1000; ++base) {
    for (int64_t exponent = 1, power = base; power < int64_t{1} << 53; ++exponent, power *= base) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(power);
    }
  }
  EXPECT_EQ(compute(Operation::pow, bases, exponents), powers);
}

TEST_P(Math, RemaindersAreExact) {
  // Quotients of any size, then modest ones, then those next to a whole number.
  auto draw = []<typename T>(T, std::mt19937_64& random, int i) {
    T divisor = any_bits<T>(random);
    if (i < 10'000) return std::pair(any_bits<T>(random), divisor);
    T quotient = std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random), i / 700);
    return std::pair(divisor * (i % 2 ? quotient : std::round(quotient)), divisor);
  };
  expect_pairs<float>(Operation::rem, draw);
  expect_pairs<double>(Operation::rem, draw);
}

PLIANT_TEST_EVERY_TARGET(Math);

}  // namespace
}  // namespace pliant::testing
