#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "tests/codegen/kernel_test.h"

namespace pliant::testing {
namespace {

using enum Operation;
using Known = std::optional<int64_t>;

constexpr DType kOneOfEachSize[] = {DType::boolean, DType::i16, DType::f32, DType::i64};
constexpr int64_t kStrides[] = {1, 0, -1, 2, 3, 4, -2, 5, -7};

// `count` elements, `stride` apart, in an array that has nothing before the lowest or after the highest.
struct Walk {
  int64_t count;
  int64_t stride;

  int64_t size() const { return count == 0 ? 0 : (count - 1) * std::abs(stride) + 1; }
  int64_t at(int64_t i) const { return (stride < 0 ? size() - 1 : 0) + i * stride; }
};

// Reads slot 0 along a walk into slot 1, and writes slot 2 along it into slot 3.
DescriptionBuilder strided_copies(DType type, Known count, Known stride) {
  DescriptionBuilder b;
  b.vector_loop(b.integer_or_argument(count, 4), [&](Id i) {
    Id walked = b.add(b.argument(6), b.mul(i, b.integer_or_argument(stride, 5)));
    b.store(1, i, b.load(type, 0, walked));
    b.store(3, walked, b.load(type, 2, i));
  });
  return b;
}

void expect_strided_copies(const TestKernel& kernel, DType type, Walk walk) {
  SCOPED_TRACE(fmt::format("{} elements with stride {}", walk.count, walk.stride));
  Array spread = Array::varied(type, walk.size(), 1);
  Array dense = Array::varied(type, walk.count, 2);
  Array written = Array::blank(type, walk.size());
  Call call{{spread, Array::blank(type, walk.count), dense, written, walk.count, walk.stride, walk.at(0)}};
  kernel.expect(call, 1, Array::of(type, walk.count, [&](int64_t i) { return spread[walk.at(i)]; }));
  for (int64_t i = 0; i < walk.count; ++i) written.set(walk.at(i), dense[i]);
  kernel.expect(call, 3, written);
}

using Access = KernelTest;

TEST_P(Access, EveryConstantExtent) {
  for (DType type : kOneOfEachSize)
    for (int64_t count : extents()) expect_strided_copies(compile(strided_copies(type, count, 1)), type, {count, 1});
}

TEST_P(Access, ConstantStridesAtEveryRunTimeExtent) {
  for (DType type : kOneOfEachSize) {
    for (int64_t stride : kStrides) {
      TestKernel kernel = compile(strided_copies(type, {}, stride));
      for (int64_t count : extents()) expect_strided_copies(kernel, type, {count, stride});
    }
  }
}

TEST_P(Access, ConstantStridesWithConstantTails) {
  for (int64_t stride : kStrides)
    for (int64_t count : {int64_t{1}, lanes() + 3})
      expect_strided_copies(compile(strided_copies(DType::f32, count, stride)), DType::f32, {count, stride});
}

TEST_P(Access, InterleavedLoads) {
  for (DType type : {DType::i16, DType::f32}) {
    for (auto [stride, distance] : {std::pair<int64_t, int64_t>{2, 1}, {3, 1}, {4, 3}, {2, 2}, {-2, 1}}) {
      DescriptionBuilder b;
      b.vector_loop(b.argument(2), [&](Id i) {
        Id place = b.add(b.argument(3), b.mul(i, b.integer(stride)));
        Id first = b.load(type, 0, place);
        b.store(1, i, b.apply(max, first, b.load(type, 0, b.add(place, b.integer(distance)))));
      });
      TestKernel kernel = compile(b);
      for (int64_t count : extents()) {
        Walk walk{count, stride};
        Array x = Array::varied(type, walk.size() + distance);
        kernel.expect({{x, Array::blank(type, count), count, walk.at(0)}}, 1, Array::of(type, count, [&](int64_t i) {
                        return std::max(x[walk.at(i)], x[walk.at(i) + distance]);
                      }));
      }
    }
  }
}

TEST_P(Access, RunTimeStrides) {
  for (DType type : kOneOfEachSize) {
    TestKernel any_count = compile(strided_copies(type, {}, {}));
    TestKernel one_count = compile(strided_copies(type, lanes() + 3, {}));
    for (int64_t stride : kStrides) {
      for (int64_t count : extents()) expect_strided_copies(any_count, type, {count, stride});
      expect_strided_copies(one_count, type, {lanes() + 3, stride});
    }
  }
}

TEST_P(Access, RunTimeBroadcast) {
  DescriptionBuilder b;
  Id spreads = b.apply(not_equal, b.argument(2), b.integer(1));
  b.vector_range_loop([&](Id i) {
    Id by_product = b.load(DType::f32, 0, b.mul(i, b.cast(DType::i64, spreads)));
    Id by_choice = b.load(DType::f32, 0, b.select(spreads, i, b.integer(0)));
    b.store(1, i, b.add(by_product, by_choice));
  });
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    for (int64_t size : {int64_t{1}, n}) {
      Array x = Array::varied(DType::f32, size);
      kernel.expect({{x, Array::blank(DType::f32, n), size}, 0, n}, 1,
                    Array::of(DType::f32, n, [&](int64_t i) { return 2 * x[i % size]; }));
    }
  }
}

TEST_P(Access, IndexArithmetic) {
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    Id cancelled = b.add(b.sub(b.mul(b.integer(3), i), i), b.apply(neg, b.add(i, i)));
    Id halved = b.apply(floor_div, b.mul(i, i), b.integer(2));
    b.store(1, b.sub(i, cancelled), b.add(b.load(DType::i64, 0, halved), b.sub(b.integer(5), i)));
  });
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    Array x = Array::varied(DType::i64, (n - 1) * (n - 1) / 2 + 1);
    kernel.expect({{x, Array::blank(DType::i64, n)}, 0, n}, 1,
                  Array::of(DType::i64, n, [&](int64_t i) { return x[i * i / 2] + 5 - i; }));
  }
}

TEST_P(Access, GatherAndScatterKeepLaneOrder) {
  constexpr int64_t kSize = 5;
  for (DType type : kOneOfEachSize) {
    DescriptionBuilder b;
    b.vector_range_loop([&](Id i) {
      Id index = b.check_index(b.load(DType::i64, 0, i), b.integer(kSize), 0);
      b.store(2, i, b.load(type, 1, index));
      b.store(4, index, b.load(type, 3, i));
      b.store(4, b.integer(kSize), b.load(type, 3, i));
    });
    TestKernel kernel = compile(b);
    for (int64_t n : extents()) {
      Array indices = Array::of(DType::i64, n, [](int64_t i) { return i * 7 % (2 * kSize) - kSize; });
      Array table = Array::varied(type, kSize);
      Array updates = Array::varied(type, n, 1);
      Array scattered = Array::blank(type, kSize + 1);
      Call call{{indices, table, Array::blank(type, n), updates, scattered}, 0, n};
      kernel.expect(call, 2, Array::of(type, n, [&](int64_t i) { return table[i * 7 % kSize]; }));
      for (int64_t i = 0; i < n; ++i)
        for (int64_t place : {i * 7 % kSize, kSize}) scattered.set(place, updates[i]);
      kernel.expect(call, 4, scattered);
    }
  }
}

TEST_P(Access, ABadIndexFailsItsCheckBeforeItIsUsed) {
  DescriptionBuilder b;
  Id offset = b.check_index(b.argument(3), b.integer(1), 2);
  b.vector_range_loop([&](Id i) {
    Id index = b.check_index(b.load(DType::i64, 0, i), b.argument(4), 6);
    b.store(2, i, b.load(DType::f32, 1, b.add(index, offset)));
  });
  TestKernel kernel = compile(b);
  int64_t n = lanes() + 3;
  auto expect_status = [&](int64_t position, int64_t index, int64_t first_index, int64_t size, int32_t status) {
    Array indices = Array::of(DType::i64, n, [&](int64_t i) { return i == position ? index : 0; });
    Call call{{indices, Array::varied(DType::f32, 4), Array::blank(DType::f32, n), first_index, size}, 0, n};
    EXPECT_EQ(kernel.run(call).status, status) << index << " at " << position;
    EXPECT_EQ(kernel.evaluate(call).status, status) << index << " at " << position;
  };
  for (int64_t position = 0; position < n; ++position) {
    for (int64_t index : {3, -4}) expect_status(position, index, -1, 4, 0);
    for (int64_t index : {int64_t{4}, int64_t{-5}, INT64_MIN, INT64_MAX}) expect_status(position, index, 0, 4, 7);
  }
  expect_status(0, 0, 1, 4, 3);
  for (int64_t size : {0, -1}) expect_status(0, 0, 0, size, 7);
}

TEST_P(Access, LanesPastTheEndFailNoCheck) {
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) { b.store(0, b.check_index(i, b.argument(1), 0), i); });
  TestKernel kernel = compile(b);
  for (int64_t n : extents())
    kernel.expect({{Array::blank(DType::i64, n), n}, 0, n}, 0, Array::of(DType::i64, n, [](int64_t i) { return i; }));
}

// Element i of slot 1 is element i * stride + offset of slot 0, if that exists and the row is not padding.
DescriptionBuilder padded_copy(DType type, Known count, Known stride) {
  DescriptionBuilder b;
  Id real_row = b.cast(DType::boolean, b.argument(6));
  b.vector_loop(b.integer_or_argument(count, 2), [&](Id i) {
    Id index = b.add(b.mul(i, b.integer_or_argument(stride, 3)), b.argument(4));
    Id outside = b.apply(bit_or, b.apply(less, index, b.integer(0)), b.apply(less_equal, b.argument(5), index));
    b.store(1, i, b.load_if(type, 0, index, b.apply(bit_and, real_row, b.apply(bit_not, outside))));
  });
  return b;
}

void expect_padded_copy(const TestKernel& kernel, DType type, int64_t count, int64_t stride) {
  for (int64_t offset : {int64_t{-20}, int64_t{-1}, int64_t{0}, int64_t{25}, INT64_MAX - 3, INT64_MIN + 3}) {
    for (auto [size, real_row] : {std::pair<int64_t, int64_t>{0, 1}, {3, 1}, {31, 1}, {31, 0}}) {
      SCOPED_TRACE(fmt::format("count {}, stride {}, offset {}, size {}", count, stride, offset, size));
      Array x = Array::varied(type, real_row ? size : 0);
      Array expected = Array::of(type, count, [&](int64_t i) {
        __int128 index = static_cast<__int128>(offset) + i * stride;
        return index >= 0 && index < x.size() ? x[static_cast<int64_t>(index)] : 0;
      });
      kernel.expect({{x, Array::blank(type, count), count, stride, offset, size, real_row}}, 1, expected);
    }
  }
}

TEST_P(Access, PaddingIsNeverRead) {
  for (DType type : {DType::u8, DType::f32}) {
    TestKernel any_stride = compile(padded_copy(type, {}, {}));
    for (int64_t stride : {1, 2, -1}) {
      TestKernel kernel = compile(padded_copy(type, {}, stride));
      for (int64_t count : extents()) expect_padded_copy(kernel, type, count, stride);
      expect_padded_copy(any_stride, type, 2 * lanes() + 3, stride);
      expect_padded_copy(compile(padded_copy(type, lanes() + 3, stride)), type, lanes() + 3, stride);
    }
  }
}

TEST_P(Access, GuardsFromDataAndUniformGuards) {
  DescriptionBuilder b;
  Id present = b.apply(less, b.integer(0), b.argument(3));
  b.vector_range_loop([&](Id i) {
    Id chosen = b.apply(bit_and, present, b.load(DType::boolean, 1, i));
    Id first = b.integer(0);
    Id sum = b.add(b.load_if(DType::f64, 0, i, present), b.load_if(DType::f64, 0, first, present));
    for (Id index : {i, first, b.apply(min, i, b.integer(2))})
      sum = b.add(sum, b.load_if(DType::f64, 0, index, chosen));
    b.store(2, i, sum);
  });
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    for (int64_t size : {int64_t{0}, n}) {
      Array x = Array::varied(DType::f64, size);
      Array chosen = Array::varied(DType::boolean, n);
      Array expected = Array::of(DType::f64, n, [&](int64_t i) {
        return size == 0 ? 0 : (x[i] + x[0]) * (1 + chosen[i]) + (chosen[i] != 0 ? x[std::min<int64_t>(i, 2)] : 0);
      });
      kernel.expect({{x, chosen, Array::blank(DType::f64, n), size}, 0, n}, 2, expected);
    }
  }
}

TEST_P(Access, AnUpdateInPlaceSeesItsOwnStores) {
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    Id before = b.load(DType::i32, 0, i);
    b.store(0, b.add(i, b.argument(1)), b.add(before, b.constant(DType::i32, 1)));
    b.store(0, i, b.mul(b.load(DType::i32, 0, i), before));
  });
  TestKernel kernel = compile(b);
  for (int64_t n : extents()) {
    Array x = Array::varied(DType::i32, n);
    kernel.expect({{x, 0}, 0, n}, 0, Array::of(DType::i32, n, [&](int64_t i) { return (x[i] + 1) * x[i]; }));
  }
}

PLIANT_TEST_EVERY_TARGET(Access);

}  // namespace
}  // namespace pliant::testing
