#include "ops/evaluator/evaluator.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "tests/ops/steps.h"

namespace pliant {
namespace {

class Evaluator : public testing::Test {
 protected:
  using enum Operation;

  // Runs the steps written so far, and starts again.
  void run(std::initializer_list<void*> arrays, int64_t begin = 0, int64_t end = 1) {
    std::vector<Slot> arguments;
    for (void* array : arrays) arguments.push_back({.address = array});
    const KernelDescription description = std::exchange(s, {});
    verify(description, arguments.size());
    EXPECT_EQ(evaluate(arguments.data(), begin, end, &description, kNeverStop), 0);
  }

  // One operation on operands from memory, in a vector loop whose lanes must agree.
  template <typename Result, typename T>
  Result compute(Operation operation, T a, T b = {}) {
    constexpr int64_t kLanes = 19;
    T as[kLanes], bs[kLanes];
    Result results[kLanes] = {};
    std::ranges::fill(as, a);
    std::ranges::fill(bs, b);
    const uint32_t i = s.range_loop(kVectorLoop);
    const uint32_t x = s.load(dtype_for<T>(), 0, i), y = s.load(dtype_for<T>(), 1, i);
    s.store(2, i, s.add(operation, dtype_for<Result>(), {x, info(operation).arity > 1 ? y : 0}));
    s.end_loop();
    run({as, bs, results}, 0, kLanes);
    EXPECT_EQ(std::memcmp(results, results + 1, sizeof(results) - sizeof(Result)), 0);  // NOLINT(*-memory-comparison)
    return results[0];
  }

  template <typename T>
  T same(Operation operation, T a, std::type_identity_t<T> b = {}) {
    return compute<T>(operation, a, b);
  }

  template <typename T>
  T reduce(Operation operation, std::vector<T> values, int64_t kind) {
    T result = 77;
    const uint32_t total = s(operation, {s.load(dtype_for<T>(), 0, s.loop(s.integer(values.size()), kind))});
    s.end_loop();
    s.store(1, s.integer(0), total);
    run({values.data(), &result});
    return result;
  }

  Steps s;
};

TEST_F(Evaluator, IntegersWrapAround) {
  EXPECT_EQ(same<int8_t>(add, 127, 1), -128);
  EXPECT_EQ(same<uint32_t>(sub, 0, 1), UINT32_MAX);
  EXPECT_EQ(same<uint16_t>(mul, 65535, 65535), 1);
  EXPECT_EQ(same<int64_t>(mul, INT64_MAX, 2), -2);
  EXPECT_EQ(same<int32_t>(neg, INT32_MIN), INT32_MIN);
  EXPECT_EQ(same<int64_t>(abs, INT64_MIN), INT64_MIN);
  EXPECT_EQ(same<int16_t>(abs, -5), 5);
  EXPECT_EQ(same<uint8_t>(abs, 200), 200);
}

TEST_F(Evaluator, DivisionIsDefinedEverywhere) {
  struct Row {
    int64_t a, b, quotient, floored, remainder;
  };
  for (const Row row : {Row{7, 2, 3, 3, 1},
                        {-7, 2, -3, -4, -1},
                        {7, -2, -3, -4, 1},
                        {-7, -2, 3, 3, -1},
                        {-6, 2, -3, -3, 0},
                        {-5, 0, 0, 0, 0},
                        {INT64_MIN, -1, INT64_MIN, INT64_MIN, 0}}) {
    EXPECT_EQ(same(div, row.a, row.b), row.quotient);
    EXPECT_EQ(same(floor_div, row.a, row.b), row.floored);
    EXPECT_EQ(same(rem, row.a, row.b), row.remainder);
  }
  EXPECT_EQ(same<int32_t>(div, INT32_MIN, -1), INT32_MIN);
  EXPECT_EQ(same<uint32_t>(div, 7, UINT32_MAX), 0);
  EXPECT_EQ(same<uint32_t>(rem, 7, UINT32_MAX), 7);
  EXPECT_EQ(same(div, -1.0F, 0), -INFINITY);
  EXPECT_EQ(same(rem, -7.5, 2), -1.5);
}

TEST_F(Evaluator, BitsAndShifts) {
  EXPECT_EQ(same(bit_and, 12, 10), 8);
  EXPECT_EQ(same(bit_or, 12, 10), 14);
  EXPECT_EQ(same(bit_xor, 12, 10), 6);
  EXPECT_EQ(same<uint8_t>(bit_not, 1), 254);
  EXPECT_FALSE(same(bit_not, true) || same(bit_xor, true, true) || same(bit_and, true, false));
  EXPECT_TRUE(same(bit_not, false) && same(bit_or, false, true) && same(max, false, true));
  EXPECT_EQ(same<int8_t>(shift_left, -1, 7), -128);
  EXPECT_EQ(same(shift_left, 1, 32), 0);
  EXPECT_EQ(same(shift_left, 1, -1), 0);
  EXPECT_EQ(same(shift_right, -8, 2), -2);
  EXPECT_EQ(same<int64_t>(shift_right, -8, 64), -1);
  EXPECT_EQ(same<uint64_t>(shift_right, UINT64_MAX, 63), 1);
  EXPECT_EQ(same<uint64_t>(shift_right, UINT64_MAX, 64), 0);
}

TEST_F(Evaluator, ComparisonsAndNaN) {
  EXPECT_TRUE(compute<bool>(not_equal, NAN, NAN));
  EXPECT_FALSE(compute<bool>(equal, NAN, NAN) || compute<bool>(less_equal, NAN, 1.0F) || compute<bool>(less, 2, 2));
  EXPECT_TRUE(compute<bool>(less, 1U, UINT32_MAX) && compute<bool>(less, -1, 1) && compute<bool>(less_equal, 2, 2));
  for (const Operation extreme : {min, max}) {
    EXPECT_TRUE(std::isnan(same(extreme, NAN, 1)) && std::isnan(same(extreme, 1.0F, NAN)));
  }
  EXPECT_EQ(same(min, -2.0, 1), -2);
  EXPECT_EQ(same(max, -2, 1), 1);
}

TEST_F(Evaluator, Casts) {
  EXPECT_EQ(compute<int32_t>(cast, -2.9F), -2);
  EXPECT_EQ(compute<int32_t>(cast, 3e9F), INT32_MAX);
  EXPECT_EQ(compute<int64_t>(cast, NAN), 0);
  EXPECT_EQ(compute<uint8_t>(cast, -1.0), 0);
  EXPECT_EQ(compute<uint64_t>(cast, 1e19), 10000000000000000000U);
  EXPECT_EQ(compute<int8_t>(cast, 200), -56);
  EXPECT_EQ(compute<float>(cast, UINT64_MAX), 0x1p64F);
  EXPECT_EQ(compute<float>(cast, 1e300), INFINITY);
  EXPECT_EQ(compute<double>(cast, true), 1);
  EXPECT_TRUE(compute<bool>(cast, 256) && compute<bool>(cast, 0.5F) && compute<bool>(cast, NAN));
  EXPECT_FALSE(compute<bool>(cast, -0.0));
  EXPECT_EQ(compute<uint32_t>(bitcast, 1.0F), 0x3f800000);
}

TEST_F(Evaluator, FloatFunctionsAreTheCLibrarys) {
  const std::pair<Operation, long double (*)(long double)> functions[] = {
      {floor, floorl},
      {ceil, ceill},
      {round, rintl},
      {sqrt, sqrtl},
      {exp, expl},
      {expm1, expm1l},
      {log, logl},
      {log1p, log1pl},
      {tanh, tanhl},
      {erf, erfl},
      {erfc, erfcl},
      {sin, sinl},
      {cos, cosl},
      {tan, tanl},
      {asin, asinl},
      {acos, acosl},
      {atan, atanl},
      {sinh, sinhl},
      {cosh, coshl},
      {asinh, asinhl},
      {acosh, acoshl},
      {atanh, atanhl},
      {sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }}};
  for (const auto& [operation, reference] : functions) {
    for (const float x : {-INFINITY, -720.0F, -1.5F, -0.3F, 0.0F, 1e-20F, 0.7F, 1.0F, 2.5F, 90.0F, INFINITY, NAN}) {
      SCOPED_TRACE(testing::Message() << info(operation).name << " of " << x);
      if (std::isnan(reference(x))) {
        EXPECT_TRUE(std::isnan(same(operation, x)) && std::isnan(same<double>(operation, x)));
      } else {
        EXPECT_EQ(same(operation, x), static_cast<float>(reference(x)));
        EXPECT_DOUBLE_EQ(same<double>(operation, x), static_cast<double>(reference(x)));
      }
    }
  }
  EXPECT_EQ(same(pow, -2.0F, 3), -8);
  EXPECT_TRUE(std::signbit(same(neg, 0.0F)) && !std::signbit(same(abs, -0.0)));
}

TEST_F(Evaluator, Reductions) {
  for (const int64_t kind : {int64_t{0}, kVectorLoop}) {
    for (const int64_t count : {1, 2, 7, 255, 256, 257, 1001}) {
      std::vector<int32_t> values(count);
      std::iota(values.begin(), values.end(), 5);
      EXPECT_EQ(reduce(reduce_sum, values, kind), count * (count + 9) / 2);
      EXPECT_EQ(reduce(reduce_min, values, kind), 5);
      EXPECT_EQ(reduce(reduce_max, values, kind), count + 4);
    }
    EXPECT_EQ(reduce<double>(reduce_product, {2, 3, 7}, kind), 42);
    EXPECT_TRUE(std::isnan(reduce<float>(reduce_max, {1, NAN, 3}, kind)));
    EXPECT_EQ(reduce<float>(reduce_sum, {}, kind), 0);
    EXPECT_EQ(reduce<int8_t>(reduce_product, {}, kind), 1);
    EXPECT_EQ(reduce<float>(reduce_max, {}, kind), -INFINITY);
    EXPECT_EQ(reduce<int64_t>(reduce_max, {}, kind), INT64_MIN);
    EXPECT_EQ(reduce<uint16_t>(reduce_min, {}, kind), 65535);
  }
}

TEST_F(Evaluator, SumsColumnsWithALoopInsideTheVectorLoop) {
  constexpr int64_t kRows = 3, kColumns = 600, kBegin = 10, kEnd = 590;
  std::vector<int64_t> x(kRows * kColumns), y(kColumns, -1), expected = y;
  std::iota(x.begin(), x.end(), 0);
  for (int64_t j = kBegin; j < kEnd; ++j) expected[j] = x[j] + x[kColumns + j] + x[2 * kColumns + j] + 2;

  const uint32_t column = s.range_loop(kVectorLoop), row = s.loop(s.integer(kRows));
  const uint32_t sum = s(reduce_sum, {s.load(DType::i64, 0, s(add, {s(mul, {row, s.integer(kColumns)}), column}))});
  const uint32_t last_row = s(reduce_max, {row});
  s.end_loop();
  s.store(1, column, s(add, {sum, last_row}));
  s.end_loop();
  run({x.data(), y.data()}, kBegin, kEnd);
  EXPECT_EQ(y, expected);
}

TEST_F(Evaluator, UsesARowsReductionsInItsNextLoop) {
  constexpr int64_t kRows = 3, kColumns = 300;
  std::vector<float> x(kRows * kColumns), expected;
  std::iota(x.begin(), x.end(), 0.0F);
  expected.reserve(x.size());
  for (size_t i = 0; i < x.size(); ++i) expected.push_back(static_cast<float>(i % kColumns) - 149.5F);

  const uint32_t width = s.integer(kColumns), one = s.constant(1.0F), start = s(mul, {s.range_loop(), width});
  const uint32_t sum = s(reduce_sum, {s.load(DType::f32, 0, s(add, {start, s.loop(width, kVectorLoop)}))});
  const uint32_t count = s(reduce_sum, {one});
  s.end_loop();
  const uint32_t mean = s(div, {sum, count}), at = s(add, {start, s.loop(width, kVectorLoop)});
  s.store(0, at, s(sub, {s.load(DType::f32, 0, at), mean}));
  s.end_loop(), s.end_loop();
  run({x.data()}, 0, kRows);
  EXPECT_EQ(x, expected);
}

TEST_F(Evaluator, ConditionsGuardMemory) {
  std::vector<uint8_t> flags = {2, 0, 255}, stored(3);
  std::vector<int64_t> indices = {1, INT64_MIN / 3, 0};
  std::vector<int16_t> table = {30, 40}, loaded(3, -1), chosen(3);
  const uint32_t i = s.range_loop(kVectorLoop), flag = s.load(DType::boolean, 0, i);
  const uint32_t value = s.add(load_if, DType::i16, {s.argument(2), s.load(DType::i64, 1, i), flag});
  s.store(3, i, value);
  s.store(4, i, s(select, {flag, value, s.constant(int16_t{-9})}));
  s.store(5, i, flag);
  s.end_loop();
  run({flags.data(), indices.data(), table.data(), loaded.data(), chosen.data(), stored.data()}, 0, 3);
  EXPECT_EQ(loaded, (std::vector<int16_t>{40, 0, 30}));
  EXPECT_EQ(chosen, (std::vector<int16_t>{40, -9, 30}));
  EXPECT_EQ(stored, (std::vector<uint8_t>{1, 0, 1}));
}

TEST_F(Evaluator, ChecksIndices) {
  EXPECT_EQ(same<int64_t>(check_index, 4, 5), 4);
  EXPECT_EQ(same<int64_t>(check_index, -5, 5), 0);
  for (const auto& [index, size] : {std::pair<int64_t, int64_t>{5, 5}, {-6, 5}, {0, 0}, {INT64_MIN, INT64_MIN}}) {
    s.add(check_index, DType::i64, {s.integer(index), s.integer(size)}, 3);
    try {
      run({});
      ADD_FAILURE() << index << " passed as an index into " << size;
    } catch (const IndexFailure& failure) {
      EXPECT_EQ(std::tuple(failure.check, failure.index, failure.size), std::tuple(3, index, size));
    }
  }
}

TEST_F(Evaluator, ObeysAStop) {
  int64_t total = 0;
  const uint32_t sum = s(reduce_sum, {s.loop(s.integer(INT64_MAX), kVectorLoop)});
  s.end_loop();
  s.store(0, s.integer(0), sum);
  const KernelDescription description = s;
  const Slot argument{.address = &total};
  EXPECT_THROW(evaluate(&argument, 0, 1, &description, Stop{true}), Stop::Obeyed);
}

TEST_F(Evaluator, RunsTheLongestKernel) {
  std::vector<int64_t> y(21);
  const uint32_t one = s.integer(1), i = s.range_loop(kVectorLoop);
  uint32_t value = i;
  for (size_t step = 0; step < kMaxKernelSteps - 5; ++step) value = s(add, {value, one});
  s.store(0, i, value);
  s.end_loop();
  run({y.data()}, 0, std::ssize(y));
  for (size_t j = 0; j < y.size(); ++j) EXPECT_EQ(y[j], j + kMaxKernelSteps - 5);
}

}  // namespace
}  // namespace pliant
