#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tests/codegen/kernel_test.h"

namespace pliant::testing {
namespace {

using enum Operation;

constexpr Operation kReductions[] = {reduce_sum, reduce_product, reduce_min, reduce_max};

// Mostly 1 and -1, so that sums and products are exact in any order.
Array reducible(DType type, int64_t size) {
  if (type == DType::boolean) return Array::of(type, size, [](int64_t i) { return i % 11 != 9; });
  return Array::of(type, size, [](int64_t i) { return i % 23 == 4 ? i / 23 % 3 + 2 : i % 3 == 1 ? -1 : 1; });
}

Number reduced(Operation reduction, const Array& x, int64_t first, int64_t count, int64_t stride = 1) {
  Number total = reduction == reduce_min ? highest_of(x.type) : reduction == reduce_max ? lowest_of(x.type) : 0;
  uint64_t wrapped = reduction == reduce_product ? 1 : 0;
  for (int64_t i = 0; i < count; ++i) {
    Number term = x[first + i * stride];
    auto bits = static_cast<uint64_t>(static_cast<__int128>(term));
    wrapped = reduction == reduce_sum ? wrapped + bits : wrapped * bits;
    total = reduction == reduce_min ? std::min(total, term) : std::max(total, term);
  }
  return reduction == reduce_min || reduction == reduce_max ? total : static_cast<int64_t>(wrapped);
}

std::vector<Operation> reductions_of(DType type) {
  std::vector<Operation> all(std::begin(kReductions), std::end(kReductions));
  std::erase_if(all, [&](Operation reduction) { return !accepts(reduction, type); });
  return all;
}

void expect_close(const Array& actual, const Array& expected, Number tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (int64_t i = 0; i < actual.size(); ++i)
    ASSERT_LE(std::abs(actual[i] - expected[i]), tolerance) << "element " << i;
}

using Nest = KernelTest;

TEST_P(Nest, NoStepsAndNoLoops) {
  DescriptionBuilder b;
  EXPECT_EQ(compile(b).run({}).status, 0);
  b.store(0, b.integer(1), b.mul(b.load(DType::i64, 0, b.integer(0)), b.argument(1)));
  Array x = Array::of(DType::i64, 2, [](int64_t) { return 6; });
  compile(b).expect({{x, 7}}, 0, Array::of(DType::i64, 2, [](int64_t i) { return i == 0 ? 6 : 42; }));
}

TEST_P(Nest, ACallDoesOnlyItsPartOfTheRange) {
  for (bool as_vectors : {true, false}) {
    DescriptionBuilder b;
    auto body = [&](Id i) { b.store(0, i, b.cast(DType::f32, i)); };
    as_vectors ? b.vector_range_loop(body) : b.range_loop(body);
    TestKernel kernel = compile(b);
    for (int64_t n : extents()) {
      Array expected = Array::blank(DType::f32, n + 6);
      Call call{{expected}, 3, 3 + n};
      for (int64_t i = call.begin; i < call.end; ++i) expected.set(i, i);
      kernel.expect(call, 0, expected);
    }
  }
}

TEST_P(Nest, NegativeExtentsAreEmpty) {
  DescriptionBuilder b;
  auto body = [&](Id i) { b.store(0, i, i); };
  for (Id extent : {b.argument(1), b.integer(-3)}) {
    b.vector_loop(extent, body);
    b.loop(extent, body);
  }
  compile(b).expect({{Array::blank(DType::i64, 1), -3}}, 0, Array::blank(DType::i64, 1));
}

TEST_P(Nest, ScalarLoopsAroundAVectorLoopTranspose) {
  constexpr int64_t kRows = 3;
  DescriptionBuilder b;
  Id columns = b.argument(2);
  b.range_loop([&](Id batch) {
    Id start = b.mul(batch, b.mul(columns, b.integer(kRows)));
    b.loop(b.integer(kRows), [&](Id row) {
      b.vector_loop(columns, [&](Id column) {
        Id from = b.add(start, b.add(b.mul(column, b.integer(kRows)), row));
        b.store(1, b.add(start, b.add(b.mul(row, columns), column)), b.load(DType::f32, 0, from));
      });
    });
  });
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    int64_t size = kRows * n;
    Array x = Array::varied(DType::f32, 2 * size);
    Array expected =
        Array::of(DType::f32, x.size(), [&](int64_t i) { return x[i / size * size + i % n * kRows + i % size / n]; });
    kernel.expect({{x, Array::blank(DType::f32, x.size()), n}, 0, 2}, 1, expected);
  }
}

// Every reduction of the first `count` elements of slot 0, from one loop, into slot 1.
DescriptionBuilder row_reductions(DType type, const std::vector<Operation>& reductions, std::optional<int64_t> count) {
  DescriptionBuilder b;
  std::vector<Id> totals;
  b.vector_loop(b.integer_or_argument(count, 2), [&](Id i) {
    Id x = b.load(type, 0, i);
    for (Operation reduction : reductions) totals.push_back(b.apply(reduction, x));
  });
  for (int64_t n = 0; n < std::ssize(totals); ++n) b.store(1, b.integer(n), totals[n]);
  return b;
}

void expect_row_reductions(const TestKernel& kernel, DType type, const std::vector<Operation>& reductions, int64_t n) {
  SCOPED_TRACE(fmt::format("{} elements", n));
  Array x = reducible(type, n);
  kernel.expect({{x, Array::blank(type, std::ssize(reductions)), n}}, 1,
                Array::of(type, std::ssize(reductions), [&](int64_t i) { return reduced(reductions[i], x, 0, n); }));
}

TEST_P(Nest, ReductionsAcrossLanes) {
  for (DType type : kKernelTypes) {
    TestKernel kernel = compile(row_reductions(type, reductions_of(type), {}));
    for (int64_t n = 0; n <= 5 * lanes() + 1; ++n) expect_row_reductions(kernel, type, reductions_of(type), n);
  }
}

TEST_P(Nest, SplitAccumulators) {
  std::vector<Operation> reductions = {reduce_sum, reduce_max};
  TestKernel kernel = compile(row_reductions(DType::f32, reductions, {}));
  for (int64_t n = 0; n <= 10 * lanes() + 1; ++n) expect_row_reductions(kernel, DType::f32, reductions, n);
  for (int64_t n : {0, 1, 10, 32, 64, 77, 200})
    expect_row_reductions(compile(row_reductions(DType::f32, reductions, n)), DType::f32, reductions, n);
}

TEST_P(Nest, ANanAnywhereReachesTheExtremes) {
  TestKernel kernel = compile(row_reductions(DType::f32, {reduce_min, reduce_max}, {}));
  int64_t n = 9 * lanes() + 3;
  for (int64_t position = 0; position < n; ++position) {
    Array x = Array::varied(DType::f32, n);
    x.set(position, NAN);
    kernel.expect({{x, Array::blank(DType::f32, 2), n}}, 1, Array::of(DType::f32, 2, [](int64_t) { return NAN; }));
  }
}

TEST_P(Nest, ReductionsWithinLanes) {
  for (DType type : {DType::f32, DType::i16}) {
    for (Operation reduction : kReductions) {
      DescriptionBuilder b;
      b.vector_range_loop([&](Id column) {
        auto term = [&](Id row) { return b.load(type, 0, b.add(b.mul(row, b.argument(3)), column)); };
        b.store(1, column, b.reduce(reduction, b.argument(2), 0, term));
      });
      TestKernel kernel = compile(b);
      for (int64_t n = 0; n <= 5 * lanes() + 1; ++n) {
        int64_t rows = n % 5;
        Array x = reducible(type, rows * n);
        kernel.expect({{x, Array::blank(type, n), rows, n}, 0, n}, 1,
                      Array::of(type, n, [&](int64_t i) { return reduced(reduction, x, i, rows, n); }));
      }
    }
  }
}

TEST_P(Nest, ReductionsOfUniformAndLinearValues) {
  DescriptionBuilder b;
  Id total = b.reduce(reduce_sum, b.argument(1), kVectorLoop, [&](Id i) {
    Id three = b.reduce(reduce_sum, b.integer(3), 0, [](Id k) { return k; });
    return b.reduce(reduce_sum, three, 0, [&](Id) { return i; });
  });
  Id count = b.reduce(reduce_sum, b.argument(1), kVectorLoop, [&](Id) { return b.integer(1); });
  b.store(0, b.integer(0), total);
  b.store(0, b.integer(1), b.reduce(reduce_sum, count, 0, [&](Id) { return count; }));
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    kernel.expect({{Array::blank(DType::i64, 2), n}}, 0,
                  Array::of(DType::i64, 2, [&](int64_t i) { return i == 0 ? 3 * (n * (n - 1) / 2) : n * n; }));
  }
}

TEST_P(Nest, WindowsWithPadding) {
  constexpr int64_t kWindow = 3;
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    b.store(2, i, b.reduce(reduce_sum, b.integer(kWindow), 0, [&](Id k) {
      Id index = b.sub(b.add(i, k), b.integer(1));
      Id inside = b.apply(bit_and, b.apply(less_equal, b.integer(0), index), b.apply(less, index, b.argument(3)));
      return b.mul(b.load_if(DType::f32, 0, index, inside), b.load(DType::f32, 1, k));
    }));
  });
  TestKernel kernel = compile(b);
  Array weights = Array::varied(DType::f32, kWindow, 1);
  for (int64_t n = 0; n <= 9 * lanes() + 1; ++n) {
    Array x = Array::varied(DType::f32, n);
    Array expected = Array::of(DType::f32, n, [&](int64_t i) {
      return (i > 0 ? x[i - 1] * weights[0] : 0) + x[i] * weights[1] + (i + 1 < n ? x[i + 1] * weights[2] : 0);
    });
    kernel.expect({{x, weights, Array::blank(DType::f32, n), n}, 0, n}, 2, expected);
  }
}

// The softmax of each row of slot 0 times `scale`, with the product made anew in each loop.
DescriptionBuilder scaled_softmax(std::optional<int64_t> count, float scale) {
  DescriptionBuilder b;
  Id n = b.integer_or_argument(count, 2);
  b.range_loop([&](Id row) {
    Id start = b.mul(row, n);
    auto score = [&](Id i) { return b.mul(b.load(DType::f32, 0, b.add(start, i)), b.real(scale)); };
    Id highest = b.reduce(reduce_max, n, kVectorLoop, score);
    Id sum = b.reduce(reduce_sum, n, kVectorLoop, [&](Id i) {
      Id weight = b.apply(exp, b.sub(score(i), highest));
      b.store(1, b.add(start, i), weight);
      return weight;
    });
    b.vector_loop(n, [&](Id i) {
      Id place = b.add(start, i);
      b.store(1, place, b.apply(div, b.load(DType::f32, 1, place), sum));
    });
  });
  return b;
}

TEST_P(Nest, Softmax) {
  auto expect_softmax = [](const TestKernel& kernel, int64_t n) {
    Array x = Array::varied(DType::f32, 2 * n);
    Array expected = Array::of(DType::f32, 2 * n, [&](int64_t i) {
      Number sum = 0;
      for (int64_t k = 0; k < n; ++k) sum += std::exp(x[i / n * n + k] / 8);
      return std::exp(x[i] / 8) / sum;
    });
    Call call{{x, Array::blank(DType::f32, 2 * n), n}, 0, 2};
    expect_close(kernel.run(call).arrays[1], expected, 1e-6);
    expect_close(kernel.evaluate(call).arrays[1], expected, 1e-6);
  };
  TestKernel kernel = compile(scaled_softmax({}, 0.125));
  for (int64_t n : extents()) expect_softmax(kernel, n);
  for (int64_t n : {10, 200}) expect_softmax(compile(scaled_softmax(n, 0.125)), n);
}

TEST_P(Nest, SoftmaxOfHugeScoresStaysFinite) {
  Array x = Array::of(DType::f32, 4, [](int64_t) { return -1e30; });
  compile(scaled_softmax({}, 0.3))
      .expect({{x, Array::blank(DType::f32, 4), 4}}, 1, Array::of(DType::f32, 4, [](int64_t) { return 0.25; }));
}

TEST_P(Nest, RecurrentCellWithTwoResults) {
  for (int64_t n : {10, 200}) {
    DescriptionBuilder b;
    b.vector_loop(b.integer(n), [&](Id i) {
      auto gate = [&](Operation f, int64_t k) { return b.apply(f, b.load(DType::f32, 0, b.add(i, b.integer(k * n)))); };
      Id cell = b.add(b.mul(gate(sigmoid, 2), b.load(DType::f32, 1, i)), b.mul(gate(sigmoid, 0), gate(tanh, 3)));
      b.store(1, i, cell);
      b.store(2, i, b.mul(gate(sigmoid, 1), b.apply(tanh, cell)));
    });
    Array gates = Array::of(DType::f32, 4 * n, [](int64_t i) { return 5 * std::sin(i); });
    Array before = Array::of(DType::f32, n, [](int64_t i) { return std::cos(i); });
    auto open = [&](int64_t k, int64_t i) { return 1 / (1 + std::exp(-gates[k * n + i])); };
    auto cell = [&](int64_t i) { return open(2, i) * before[i] + open(0, i) * std::tanh(gates[3 * n + i]); };
    Outcome outcome = compile(b).run({{gates, before, Array::blank(DType::f32, n)}});
    expect_close(outcome.arrays[1], Array::of(DType::f32, n, cell), 1e-6);
    expect_close(outcome.arrays[2],
                 Array::of(DType::f32, n, [&](int64_t i) { return open(1, i) * std::tanh(cell(i)); }), 1e-6);
  }
}

PLIANT_TEST_EVERY_TARGET(Nest);

}  // namespace
}  // namespace pliant::testing
