#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/link_object.h"
#include "ops/bind.h"
#include "tests/codegen/description_builder.h"
#include "vm/core/error.h"
#include "vm/platform/x64_features.h"

namespace pliant::testing {
namespace {

// Replaces each element x of slot 0 with f(x) or f(x, x).
Kernel elementwise(Operation operation, DType type = DType::f32) {
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    Id x = b.load(type, 0, i);
    b.store(0, i, b.apply(operation, x, info(operation).arity == 2 ? x : 0));
  });
  return {.argument_count = 1, .description = b.description()};
}

std::vector<Target> targets_of(const Kernel& kernel) {
  std::vector<Target> targets(kernel.code.size());
  std::ranges::transform(kernel.code, targets.begin(), &MachineCode::target);
  return targets;
}

TEST(GenerateCode, AddsOnlyMissingTargetsAndKeepsThemInOrder) {
  Kernel kernel = elementwise(Operation::exp);
  generate_code({&kernel, 1}, std::array{kPortable});
  EXPECT_TRUE(kernel.code.empty());

  const std::vector<uint8_t> present = {1, 2, 3};
  kernel.code.push_back({.target = x64::kAvx512, .bytes = present});
  generate_code({&kernel, 1}, std::array{x64::kAvx512, x64::kAvx2, x64::kAvx2});
  ASSERT_EQ(targets_of(kernel), (std::vector{x64::kAvx2, x64::kAvx512}));
  EXPECT_EQ(kernel.code[1].bytes, present);
}

TEST(GenerateCode, GivesACpuTheBestShippedCodeThatItRuns) {
  Kernel kernel = elementwise(Operation::add);
  generate_code({&kernel, 1}, std::array{Target{Architecture::x86_64, x64::kAvx2.features | x64::avx_vnni}});
  EXPECT_EQ(targets_of(kernel), std::vector{x64::kAvx2});
}

TEST(GenerateCode, LeavesOnlyNamedKernelsAlone) {
  std::vector<Kernel> kernels = {
      {.name = "sort"}, elementwise(Operation::sin, DType::f64), elementwise(Operation::rem)};
  generate_code(kernels, shipped_targets());
  for (const Kernel& kernel : kernels)
    EXPECT_EQ(kernel.code.size(), kernel.name.empty() ? shipped_targets().size() : 0);
}

TEST(GenerateCode, BytesDependOnlyOnDescriptionAndTarget) {
  std::vector<Kernel> together;
  for (Operation operation : {Operation::tanh, Operation::add, Operation::sin, Operation::pow, Operation::erf})
    together.push_back(elementwise(operation));
  std::vector<Kernel> apart = together;
  const auto targets = shipped_targets(Architecture::x86_64);
  generate_code(together, targets);
  for (size_t i = apart.size(); i-- > 0;) {
    for (Target target : {x64::kAvx512, x64::kAvx2}) generate_code({&apart[i], 1}, {&target, 1});
    for (size_t target = 0; target < targets.size(); ++target)
      EXPECT_EQ(apart[i].code.at(target).bytes, together[i].code.at(target).bytes);
  }
}

TEST(GenerateCode, OnlyAvx512CodeHas512BitInstructions) {
  auto has_wide_add = [](const MachineCode& code) {
    for (size_t i = 0; i + 4 < code.bytes.size(); ++i) {
      // An EVEX prefix with a vector length of 512 bits, then the opcode of vaddps.
      if (code.bytes[i] == 0x62 && (code.bytes[i + 3] & 0x60) == 0x40 && code.bytes[i + 4] == 0x58) return true;
    }
    return false;
  };
  Kernel kernel = elementwise(Operation::add);
  generate_code({&kernel, 1}, shipped_targets(Architecture::x86_64));
  EXPECT_FALSE(has_wide_add(kernel.code.at(0)));
  EXPECT_TRUE(has_wide_add(kernel.code.at(1)));
}

TEST(GenerateCode, TheResultBindsAndRuns) {
  Kernel kernel = elementwise(Operation::mul);
  generate_code({&kernel, 1}, shipped_targets());
  BoundKernels bound = bind_kernels({&kernel, 1}, host_target());
  EXPECT_EQ(bound.kernels[0].target, code_target(host_target()));
  std::vector<float> values = {1, 2, 3};
  Slot argument{.address = values.data()};
  EXPECT_EQ(bound.kernels[0].function(&argument, 0, 3, bound.kernels[0].state, kNeverStop), 0);
  EXPECT_EQ(values, (std::vector<float>{1, 4, 9}));
}

TEST(GenerateCode, RefusesAMalformedDescription) {
  Kernel kernel = elementwise(Operation::add);
  kernel.description.steps.pop_back();
  EXPECT_THROW(generate_code({&kernel, 1}, shipped_targets()), Error);
}

TEST(LinkObject, RefusesWhatIsNoObject) { EXPECT_THROW(codegen::link_object("no object"), Error); }

}  // namespace
}  // namespace pliant::testing
