#include "ops/bind.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "ops/evaluator.h"
#include "ops/matrix/matrix_kernels.h"
#include "tests/ops/guarded.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// mov eax, status; ret
MachineCode returning(uint8_t status, Isa isa, uint32_t convention = kCallingConvention) {
  return {.isa = isa, .convention = convention, .bytes = {0xb8, status, 0, 0, 0, 0xc3}};
}

std::string permissions_at(uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0, end = 0;
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> permissions;
    if (begin <= address && address < end) return permissions;
  }
  return "";
}

class Bind : public testing::TestWithParam<Isa> {};

TEST_P(Bind, ChoosesTheBestCodeThatItMayRun) {
  const Kernel kernel{.code = {returning(2, Isa::avx2), returning(3, Isa::avx512), returning(1, Isa::portable)}};
  const std::vector<Kernel> kernels(2, kernel);
  const BoundKernels bound = bind_kernels(kernels, GetParam());
  ASSERT_EQ(bound.kernels.size(), 2);
  for (const BoundKernel& each : bound.kernels) {
    EXPECT_EQ(each.function(nullptr, 0, 1, each.state, kNeverStop), 1 + static_cast<int>(GetParam()));
    EXPECT_EQ(each.isa, GetParam());
    EXPECT_EQ(each.reference, &evaluate);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(each.function) % 64, 0);
    EXPECT_EQ(permissions_at(reinterpret_cast<uintptr_t>(each.function)), "r-xp");
  }
}

TEST_P(Bind, EvaluatesWhereTheConventionDiffers) {
  const Kernel kernel{.code = {returning(1, Isa::portable, kCallingConvention + 1)}};
  const BoundKernel bound = bind_kernels({&kernel, 1}, GetParam()).kernels.at(0);
  EXPECT_EQ(bound.function, &evaluate);
  EXPECT_EQ(bound.state, &kernel.description);
}

TEST_P(Bind, LooksUpNamedKernels) {
  Kernel kernel{.name = std::string(matrix::kPack), .argument_count = 6};
  const auto bind = [&] { return bind_kernels({&kernel, 1}, GetParam()); };
  EXPECT_EQ(*static_cast<const Isa*>(bind().kernels.at(0).state), GetParam());
  kernel.argument_count = 5;
  EXPECT_THAT(bind, testing::ThrowsMessage<Error>(testing::HasSubstr("takes 6 arguments")));
  kernel.name = "pack_f128";
  EXPECT_THAT(bind, testing::ThrowsMessage<Error>(testing::HasSubstr("\"pack_f128\", which this version")));
}

INSTANTIATE_TEST_SUITE_P(, Bind, each_supported_isa(), isa_name);

// The variable is read once, so each case needs a process of its own.
TEST(ActiveIsa, IsLoweredByTheEnvironment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_isa = [](const char* name) {
    setenv("PLIANT_ISA", name, 1);
    try {
      _exit(static_cast<int>(active_isa()));
    } catch (const Error& error) {
      std::cerr << error.what();
      _exit(9);
    }
  };
  EXPECT_EXIT(exit_with_isa("portable"), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_with_isa("avx512"), testing::ExitedWithCode(static_cast<int>(supported_isa())), "");
  EXPECT_EXIT(exit_with_isa("sse"), testing::ExitedWithCode(9), "must be portable, avx2 or avx512");
}

}  // namespace
}  // namespace pliant
