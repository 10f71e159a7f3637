#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "ops/matrix/matrix_kernels.h"
#include "ops/registry.h"
#include "tests/ops/guarded.h"

namespace pliant::matrix {

inline int64_t packed_size(int64_t k, int64_t n) { return (n + kPanelWidth - 1) / kPanelWidth * k * kPanelWidth; }

// Where element [row, column] of a [k, n] matrix is once it is packed.
inline int64_t packed_index(int64_t k, int64_t row, int64_t column) {
  return (column / kPanelWidth * k + row) * kPanelWidth + column % kPanelWidth;
}

// Equal random bits are unlikely to come from another order of summation, so results are compared bit for bit.
inline void fill_randomly(std::span<float> values) {
  static const std::vector<float> pool = [] {
    std::mt19937 random(1);
    std::vector<float> numbers(10007);
    for (float& number : numbers) number = std::uniform_real_distribution<float>(-1, 1)(random);
    return numbers;
  }();
  static size_t next = 0;
  while (!values.empty()) {
    const size_t count = std::min(values.size(), pool.size() - next);
    std::copy_n(pool.data() + next, count, values.data());
    values = values.subspan(count);
    next = (next + count) % pool.size();
  }
}

inline testing::AssertionResult same_bits(std::span<const float> found, std::span<const float> expected) {
  if (found.empty() || std::memcmp(found.data(), expected.data(), found.size_bytes()) == 0) {
    return testing::AssertionSuccess();
  }
  size_t at = 0;
  while (std::bit_cast<uint32_t>(found[at]) == std::bit_cast<uint32_t>(expected[at])) ++at;
  return testing::AssertionFailure() << "element " << at << " is " << found[at] << ", not " << expected[at];
}

// An array with any strides, whose lowest or highest element lies against a guard page.
struct Strided {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  Strided(const GuardedPages& pages, std::initializer_list<Axis> axes, bool upper) {
    int64_t below = 0, above = 0;
    bool empty = false;
    for (const auto [size, stride] : axes) {
      (stride < 0 ? below : above) += (size - 1) * std::abs(stride);
      empty |= size == 0;
    }
    memory = pages.floats(empty ? 0 : below + above + 1, upper);
    origin = empty ? 0 : below;
  }

  float* address() const { return memory.data() + origin; }

  std::span<float> memory;
  int64_t origin;
};

// Integer kernels also use features that no named target has, such as VNNI.
inline auto each_integer_target() {
  std::vector<Target> targets = supported_targets();
  if (host_target() != targets.back()) targets.push_back(host_target());
  return testing::ValuesIn(targets);
}

inline std::string integer_target_name(const testing::TestParamInfo<Target>& test) {
  return test.param == code_target(test.param) ? target_name(test) : "host";
}

// Calls a library kernel in `parts` parts, last part first.
inline void call(std::string_view name, Target target, std::initializer_list<const float*> addresses,
                 const std::vector<int64_t>& integers, int64_t parts) {
  std::vector<Slot> arguments;
  for (const float* address : addresses) arguments.push_back({.address = const_cast<float*>(address)});
  for (const int64_t integer : integers) arguments.push_back({.integer = integer});
  const LibraryKernel* kernel = find_library_kernel(name);
  ASSERT_NE(kernel, nullptr);
  ASSERT_EQ(kernel->argument_count, arguments.size());
  for (int64_t part = parts; part > 0; --part) {
    ASSERT_EQ(kernel->function(arguments.data(), kShares * (part - 1) / parts, kShares * part / parts,
                               kernel->state_for(target), kNeverStop),
              0);
  }
}

}  // namespace pliant::matrix
