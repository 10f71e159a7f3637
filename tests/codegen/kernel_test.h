#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <variant>

#include "compiler/codegen/vector_style.h"
#include "tests/codegen/array.h"
#include "tests/codegen/description_builder.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"
#include "vm/program/kernel.h"

namespace pliant::testing {

struct TestTarget {
  const char* name;
  Target code;
  codegen::VectorStyle style;

  friend void PrintTo(const TestTarget& target, std::ostream* out) { *out << target.name; }
};

// The last runs the vector code that is emitted for AVX-512 on a CPU that has only AVX2.
inline const TestTarget kTargets[] = {
    {"avx2", x64::kAvx2, codegen::style_for(x64::kAvx2)},
    {"avx512", x64::kAvx512, codegen::style_for(x64::kAvx512)},
    {"neon", aarch64::kNeon, codegen::style_for(aarch64::kNeon)},
    {"avx2_in_avx512_style", x64::kAvx2, codegen::style_for(x64::kAvx512)},
};

struct Call {
  std::vector<std::variant<int64_t, Array>> arguments;
  int64_t begin = 0;
  int64_t end = 1;
};

struct Outcome {
  int32_t status = 0;
  std::vector<Array> arrays;  // By argument slot.
};

class TestKernel {
 public:
  // Always generates and links the code, even if this CPU cannot run it. The evaluator then stands in.
  TestKernel(const DescriptionBuilder& builder, const TestTarget& target);

  // Runs once with a forbidden page right before each array, and once with one right after.
  Outcome run(const Call& call) const;
  Outcome evaluate(const Call& call) const;
  // Both the code and the evaluator must succeed, and leave `expected` in the array at `slot`.
  void expect(const Call& call, int slot, const Array& expected) const;

 private:
  std::unique_ptr<Kernel> kernel_;
  BoundKernels bound_;
};

class KernelTest : public ::testing::TestWithParam<TestTarget> {
 protected:
  void TearDown() override;

  TestKernel compile(const DescriptionBuilder& builder) const { return {builder, GetParam()}; }
  int64_t lanes() const { return GetParam().style.lanes; }
  // No vector, one and two, each with every tail.
  std::vector<int64_t> extents() const;
};

#define PLIANT_TEST_EVERY_TARGET(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(kTargets), ::testing::PrintToStringParamName())

}  // namespace pliant::testing
