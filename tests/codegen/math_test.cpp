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
  double (*reference)(double);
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
    {Operation::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
};

// Infinite for a wrong sign, or unless NaN, infinity and exact zero are met exactly.
double ulp_error(float actual, double exact) {
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (exact == 0 || std::isinf(static_cast<float>(exact))) return actual == static_cast<float>(exact) ? 0 : INFINITY;
  return std::ldexp(std::abs(actual - exact), 23 - std::max(std::ilogb(exact), -126));
}

std::vector<float> with_both_signs(std::vector<float> values) {
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

std::vector<float> special_values() {
  using Limits = std::numeric_limits<float>;
  return with_both_signs({0, Limits::denorm_min(), Limits::min(), 0.25, 0.5, 1, 1.5, 2, 3, 0x1p23 + 1, 0x1p24,
                          Limits::max(), INFINITY, NAN});
}

std::vector<float> sample_inputs() {
  std::vector<float> inputs = special_values();
  // Where results overflow, underflow or saturate, where methods change, and the f32 closest to a multiple of pi / 2.
  for (float edge : with_both_signs({0.5, 1, 4, 9, 17, 87.33654, 88.72284, 89.41599, 103.97208, 0x1p13, 0x1p17, 0x1p-25,
                                     0x1.f37c8ap95, 0x1.f37c8ap96})) {
    for (int step = -20; step <= 20; ++step) inputs.push_back(std::bit_cast<float>(std::bit_cast<int>(edge) + step));
  }
  for (int n = 1; n < 200'000; n += 1 + n / 100) inputs.push_back(static_cast<float>(n * std::numbers::pi / 2));
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 100'003) inputs.push_back(std::bit_cast<float>(uint32_t(bits)));
  for (int n = -11'000; n <= 11'000; ++n) inputs.insert(inputs.end(), {n / 100.1F, n / 3001.0F});
  return inputs;
}

class Math : public KernelTest {
 protected:
  // The results of vector code, after checking that scalar code gives the same bits.
  std::vector<float> compute(Operation operation, const std::vector<float>& x, const std::vector<float>& y = {}) const {
    DescriptionBuilder b;
    auto store_into = [&](int slot) {
      return [&, slot](Id i) {
        b.store(slot, i, b.apply(operation, b.load(DType::f32, 0, i), y.empty() ? 0 : b.load(DType::f32, 1, i)));
      };
    };
    b.vector_loop(b.argument(4), store_into(2));
    b.loop(b.argument(4), store_into(3));
    Array blank = Array::blank(DType::f32, std::ssize(x));
    Outcome outcome = compile(b).run({{array_of(x), array_of(y), blank, blank, std::ssize(x)}});
    EXPECT_EQ(difference(outcome.arrays[2], outcome.arrays[3]), "") << info(operation).name;
    std::vector<float> results(x.size());
    std::ranges::copy(outcome.arrays[2].bytes, reinterpret_cast<uint8_t*>(results.data()));
    return results;
  }

  void expect_powers(const std::vector<float>& x, const std::vector<float>& y) const {
    std::vector<float> results = compute(Operation::pow, x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_LE(ulp_error(results[i], std::pow(double{x[i]}, double{y[i]})), kMaxUlp)
          << fmt::format("pow({}, {}) gave {}", x[i], y[i], results[i]);
    }
  }

 private:
  static Array array_of(const std::vector<float>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    return {DType::f32, {bytes, bytes + values.size() * sizeof(float)}};
  }
};

TEST_P(Math, FunctionsStayWithinFourUlp) {
  std::vector<float> x = sample_inputs();
  for (auto [operation, reference] : kFunctions) {
    std::vector<float> results = compute(operation, x);
    auto error = [&](size_t i) { return ulp_error(results[i], reference(x[i])); };
    size_t i = 0;
    while (i + 1 < x.size() && error(i) <= kMaxUlp) ++i;
    EXPECT_LE(error(i), kMaxUlp) << fmt::format("{}({}) gave {}", info(operation).name, x[i], results[i]);
  }
}

TEST_P(Math, FunctionsSaturateExactly) {
  std::vector<float> x = {0, 50, INFINITY, -1e9, -INFINITY};
  EXPECT_EQ(compute(Operation::sigmoid, x), (std::vector<float>{0.5, 1, 1, 0, 0}));
  EXPECT_EQ(compute(Operation::tanh, x), (std::vector<float>{0, 1, 1, -1, -1}));
  EXPECT_EQ(compute(Operation::erf, x), (std::vector<float>{0, 1, 1, -1, -1}));
  EXPECT_EQ(compute(Operation::exp, {0, -1e9}), (std::vector<float>{1, 0}));
  EXPECT_EQ(compute(Operation::cos, {0}), std::vector<float>{1});
}

TEST_P(Math, PowersOfSpecialValues) {
  std::vector<float> x;
  std::vector<float> y;
  for (float base : special_values()) {
    for (float exponent : special_values()) {
      x.push_back(base);
      y.push_back(exponent);
    }
  }
  expect_powers(x, y);
}

TEST_P(Math, PowersOverTheWholeRangeOfResults) {
  std::mt19937 random(1);
  std::vector<float> x;
  std::vector<float> y;
  for (int i = 0; i < 50'000; ++i) {
    float base = i % 2 ? std::bit_cast<float>(static_cast<uint32_t>(random()))
                       : std::uniform_real_distribution<float>(-2, 2)(random);
    float exponent = std::uniform_real_distribution<float>(-155, 130)(random) / std::log2(std::abs(base));
    x.push_back(base);
    y.push_back(base < 0 ? std::round(exponent) : exponent);
  }
  expect_powers(x, y);
}

TEST_P(Math, WholePowersAreExact) {
  EXPECT_EQ(compute(Operation::pow, {3, -3, 10, 7, 4095, 81}, {2, 5, 7, 1, 2, 0.5}),
            (std::vector<float>{9, -243, 1e7, 7, 16769025, 9}));
}

PLIANT_TEST_EVERY_TARGET(Math);

}  // namespace
}  // namespace pliant::testing
