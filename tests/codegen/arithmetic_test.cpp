#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "compiler/codegen/arithmetic.h"
#include "tests/codegen/kernel_test.h"
#include "vm/platform/target.h"

namespace pliant::testing {
namespace {

using enum Operation;
using Wide = __int128;

Array edge_values(DType type) {
  std::vector<Number> values = {0,  1,  -1, 2,  -2, 3,   7,    -7,   8,          15,
                                16, 31, 32, 63, 64, 100, -100, 1000, 0x7fffffff, 0x1p31L};
  if (type == DType::boolean) values = {0, 1};
  if (is_integer(type)) {
    values.insert(values.end(), {lowest_of(type), lowest_of(type) + 1, highest_of(type), highest_of(type) - 1});
  } else if (is_float(type)) {
    values.insert(values.end(), {-0.0,     0.5,   -0.5,    1.5,   2.5,      -2.5,      0.1,     1e-42,
                                 1e-320,   127.9, -128.9,  255.5, 65536,    -0x1p31L,  0x1p32L, 0x1p63L,
                                 -0x1p63L, 1e19,  0x1p64L, 3e38,  INFINITY, -INFINITY, NAN});
  }
  return Array::of(type, std::ssize(values), [&](int64_t i) { return values[i]; });
}

template <typename Float>
Number float_result(Operation operation, Float a, Float b) {
  switch (operation) {
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case rem: return std::fmod(a, b);
    case neg: return -a;
    case abs: return std::fabs(a);
    case floor: return std::floor(a);
    case ceil: return std::ceil(a);
    case round: return std::nearbyint(a);
    default: return std::sqrt(a);
  }
}

// In 128 bits, where nothing overflows; storing the result wraps it.
Wide integer_result(Operation operation, DType type, Wide a, Wide b) {
  bool shifts_out = b < 0 || b >= info(type).bits;
  switch (operation) {
    case add: return a + b;
    case sub: return a - b;
    case mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case div: return b == 0 ? 0 : a / b;
    case floor_div: return b == 0 ? 0 : (a - (a % b + b) % b) / b;
    case rem: return b == 0 ? 0 : a % b;
    case neg: return -a;
    case abs: return a < 0 ? -a : a;
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case bit_not: return type == DType::boolean ? 1 - a : ~a;
    case shift_left: return shifts_out ? 0 : a << b;
    default: return a >> (shifts_out ? 127 : b);
  }
}

Number expected_result(Operation operation, DType type, Number a, Number b) {
  switch (operation) {
    case equal: return a == b;
    case not_equal: return a != b;
    case less: return a < b;
    case less_equal: return a <= b;
    case min: return std::isunordered(a, b) ? NAN : std::min(a, b);
    case max: return std::isunordered(a, b) ? NAN : std::max(a, b);
    default:
      if (type == DType::f32) return float_result<float>(operation, a, b);
      if (type == DType::f64) return float_result<double>(operation, a, b);
      return static_cast<uint64_t>(integer_result(operation, type, static_cast<Wide>(a), static_cast<Wide>(b)));
  }
}

// The operations with exact results.
std::vector<Operation> exact_operations(DType type) {
  std::vector<Operation> operations;
  for (const OperationInfo& candidate : kOperations) {
    Operation operation = candidate.operation;
    if (is_arithmetic(operation) && operation != Operation::select && (!is_function(operation) || operation == sqrt) &&
        accepts(operation, type))
      operations.push_back(operation);
  }
  return operations;
}

class Arithmetic : public KernelTest {
 protected:
  using RightOperand = std::function<Id(DescriptionBuilder&, Id index)>;

  // Applies each operation to the elements of `left`, and to `right` as `emit_right` gets it from slot 1.
  void expect_results(const std::vector<Operation>& operations, const Array& left, const Array& right, bool as_vectors,
                      const RightOperand& emit_right) const {
    DType type = left.type;
    DescriptionBuilder b;
    auto body = [&](Id i) {
      Id x = b.load(type, 0, i);
      Id y = emit_right(b, i);
      for (int n = 0; n < std::ssize(operations); ++n)
        b.store(2 + n, i, b.apply(operations[n], x, info(operations[n]).arity == 2 ? y : 0));
    };
    as_vectors ? b.vector_loop(b.integer(left.size()), body) : b.loop(b.integer(left.size()), body);

    Call call{{left, right}};
    for (Operation operation : operations)
      call.arguments.emplace_back(Array::blank(is_comparison(operation) ? DType::boolean : type, left.size()));
    TestKernel kernel = compile(b);
    for (Outcome outcome : {kernel.run(call), kernel.evaluate(call)}) {
      for (size_t n = 0; n < operations.size(); ++n) {
        const Array& actual = outcome.arrays[2 + n];
        Array expected = Array::of(actual.type, left.size(), [&](int64_t i) {
          // Of two zeros, either is the smaller.
          bool either = (operations[n] == min || operations[n] == max) && left[i] == right[i] && actual[i] == left[i];
          return either ? actual[i] : expected_result(operations[n], type, left[i], right[i]);
        });
        EXPECT_EQ(difference(actual, expected), "") << info(operations[n]).name;
      }
    }
  }

  // A length of whole vectors.
  int64_t padded(int64_t size) const { return (size + lanes() - 1) / lanes() * lanes(); }

  void expect_all_pairs(const std::vector<Operation>& operations, const Array& values, bool as_vectors) const {
    int64_t n = values.size();
    Array left = Array::of(values.type, padded(n * n), [&](int64_t i) { return values[i % n]; });
    Array right = Array::of(values.type, padded(n * n), [&](int64_t i) { return values[i / n % n]; });
    expect_results(operations, left, right, as_vectors, [&](auto& b, Id i) { return b.load(values.type, 1, i); });
  }

  void expect_with_constant(const std::vector<Operation>& operations, const Array& values, Number constant) const {
    SCOPED_TRACE(fmt::format("with the constant {}", constant));
    Array left = Array::of(values.type, padded(values.size()), [&](int64_t i) { return values[i % values.size()]; });
    Array right = Array::of(values.type, left.size(), [&](int64_t) { return constant; });
    int64_t bits = 0;
    std::memcpy(&bits, right.bytes.data(), size_of(right.type));
    expect_results(operations, left, right, true, [&](auto& b, Id) { return b.constant(values.type, bits); });
  }
};

TEST_P(Arithmetic, VectorsOfEdgeValues) {
  for (DType type : kKernelTypes) expect_all_pairs(exact_operations(type), edge_values(type), true);
}

TEST_P(Arithmetic, ScalarsOfEdgeValues) {
  for (DType type : kKernelTypes) expect_all_pairs(exact_operations(type), edge_values(type), false);
}

TEST_P(Arithmetic, ConstantDivisorsAndShifts) {
  for (DType type : {DType::i8, DType::u16, DType::i32, DType::i64, DType::u64})
    for (Number constant : {0.0L, 1.0L, -1.0L, 7.0L, 8.0L, -3.0L, highest_of(type) / 2 + 0.5L})
      expect_with_constant({div, floor_div, rem, shift_left, shift_right}, edge_values(type), constant);
}

TEST_P(Arithmetic, DivisionOfSmall64BitValues) {
  for (DType type : {DType::i64, DType::u64}) {
    Array small = Array::of(type, 32, [](int64_t i) { return i < 16 ? i : 0x7fffffff >> (i - 16); });
    expect_all_pairs({div, floor_div, rem}, small, true);
    for (Number constant : {3.0L, 0x1p31L - 1, 0x1p32L + 3})
      expect_with_constant({div, floor_div, rem}, small, constant);
  }
}

TEST_P(Arithmetic, ExtremesWithAConstantKeepNan) {
  for (Number constant : {0.0F, 6.0F, NAN}) expect_with_constant({min, max}, edge_values(DType::f32), constant);
}

Number expected_cast(Number value, DType from, DType to) {
  if (to == DType::boolean) return value != 0;
  if (!is_float(from) || is_float(to)) return value;
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest_of(to), highest_of(to));
}

TEST_P(Arithmetic, CastsBetweenAllTypes) {
  for (DType from : kKernelTypes) {
    Array edges = edge_values(from);
    Array values = Array::of(from, padded(edges.size()), [&](int64_t i) { return edges[i % edges.size()]; });
    for (bool as_vectors : {true, false}) {
      DescriptionBuilder b;
      Call call{{values}};
      auto body = [&](Id i) {
        Id x = b.load(from, 0, i);
        for (DType to : kKernelTypes) {
          b.store(std::ssize(call.arguments), i, b.cast(to, x));
          call.arguments.emplace_back(Array::blank(to, values.size()));
        }
      };
      as_vectors ? b.vector_loop(b.integer(values.size()), body) : b.loop(b.integer(values.size()), body);
      TestKernel kernel = compile(b);
      for (int slot = 1; DType to : kKernelTypes) {
        SCOPED_TRACE(fmt::format("from {}", info(from).name));
        kernel.expect(call, slot++,
                      Array::of(to, values.size(), [&](int64_t i) { return expected_cast(values[i], from, to); }));
      }
    }
  }
}

TEST_P(Arithmetic, BitcastKeepsTheBytes) {
  for (auto [from, to] : {std::pair{DType::f32, DType::u32}, {DType::i64, DType::f64}, {DType::u8, DType::i8}}) {
    Array values = edge_values(from);
    DescriptionBuilder b;
    b.vector_range_loop([&](Id i) { b.store(1, i, b.step(bitcast, to, b.load(from, 0, i))); });
    compile(b).expect({{values, Array::blank(to, values.size())}, 0, values.size()}, 1, {to, values.bytes});
  }
}

TEST_P(Arithmetic, SelectTakesAnyNonzeroByteAsTrue) {
  int64_t n = 2 * lanes() + 3;
  Array conditions = Array::of(DType::boolean, n, [](int64_t i) { return i % 3 * 64; });
  for (DType type : kKernelTypes) {
    Array x = Array::varied(type, n, 1);
    Array y = Array::varied(type, n, 2);
    DescriptionBuilder b;
    b.vector_range_loop(
        [&](Id i) { b.store(3, i, b.select(b.load(DType::boolean, 0, i), b.load(type, 1, i), b.load(type, 2, i))); });
    compile(b).expect({{conditions, x, y, Array::blank(type, n)}, 0, n}, 3,
                      Array::of(type, n, [&](int64_t i) { return i % 3 != 0 ? x[i] : y[i]; }));
  }
}

TEST_P(Arithmetic, ProductsFuseAlikeInLoopAndTail) {
  if (!host_target().runs(GetParam().code)) return;  // The evaluator rounds twice.
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    Id x = b.load(DType::f32, 0, i);
    b.store(1, i, b.add(b.real(-1), b.mul(x, x)));
    Id same = b.add(x, b.real(0));  // A square would not be fused into a difference.
    b.store(2, i, b.sub(b.mul(x, same), b.real(1)));
    b.store(3, i, b.sub(b.real(1), b.mul(x, same)));
  });
  int64_t n = 2 * lanes() - 1;
  Array x = Array::of(DType::f32, n, [](int64_t i) { return 1 + (i + 1) * 0x1p-20; });
  Array blank = Array::blank(DType::f32, n);
  Outcome outcome = compile(b).run({{x, blank, blank, blank}, 0, n});
  for (int slot : {1, 2, 3}) {
    Array exact = Array::of(DType::f32, n, [&](int64_t i) { return (x[i] * x[i] - 1) * (slot == 3 ? -1 : 1); });
    EXPECT_EQ(difference(outcome.arrays[slot], exact), "");
  }
}

PLIANT_TEST_EVERY_TARGET(Arithmetic);

}  // namespace
}  // namespace pliant::testing
