#include "ops/bind.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "ops/evaluator/evaluator.h"
#include "ops/matrix/families.h"
#include "ops/matrix/matrix_kernels.h"
#include "tests/ops/guarded.h"
#include "vm/core/error.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"

namespace pliant {
namespace {

// A move and a return, in this machine's instructions whatever the target.
MachineCode returning(uint8_t status, Target target, uint32_t convention = kCallingConvention) {
  const std::vector<uint8_t> x86{0xb8, status, 0, 0, 0, 0xc3};
  const std::vector<uint8_t> arm{static_cast<uint8_t>(status << 5), 0, 0x80, 0x52, 0xc0, 0x03, 0x5f, 0xd6};
  return {target, convention, host_target().architecture == Architecture::x86_64 ? x86 : arm};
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

class Bind : public testing::TestWithParam<Target> {};

TEST_P(Bind, ChoosesTheBestCodeThatItMayRun) {
  const Kernel kernel{.code = {returning(2, x64::kAvx2), returning(3, x64::kAvx512), returning(1, kPortable),
                               returning(3, aarch64::kNeon)}};
  const std::vector<Kernel> kernels(2, kernel);
  const BoundKernels bound = bind_kernels(kernels, GetParam());
  ASSERT_EQ(bound.kernels.size(), 2);
  for (const BoundKernel& each : bound.kernels) {
    EXPECT_EQ(each.function(nullptr, 0, 1, each.state, kNeverStop), GetParam() == kPortable    ? 1
                                                                    : GetParam() == x64::kAvx2 ? 2
                                                                                               : 3);
    EXPECT_EQ(each.target, GetParam());
    EXPECT_EQ(each.reference, &evaluate);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(each.function) % 64, 0);
    EXPECT_EQ(permissions_at(reinterpret_cast<uintptr_t>(each.function)), "r-xp");
  }
}

TEST_P(Bind, EvaluatesWhereTheConventionDiffers) {
  const Kernel kernel{.code = {returning(1, kPortable, kCallingConvention + 1)}};
  const BoundKernel bound = bind_kernels({&kernel, 1}, GetParam()).kernels.at(0);
  EXPECT_EQ(bound.function, &evaluate);
  EXPECT_EQ(bound.state, &kernel.description);
}

TEST_P(Bind, LooksUpNamedKernels) {
  Kernel kernel{.name = std::string(matrix::kPack), .argument_count = 6};
  const auto bind = [&] { return bind_kernels({&kernel, 1}, GetParam()); };
  EXPECT_EQ(bind().kernels.at(0).state, matrix::backend_for(GetParam()));
  kernel.argument_count = 5;
  EXPECT_THAT(bind, testing::ThrowsMessage<Error>(testing::HasSubstr("takes 6 arguments")));
  kernel.name = "pack_f128";
  EXPECT_THAT(bind, testing::ThrowsMessage<Error>(testing::HasSubstr("\"pack_f128\", which this version")));
}

INSTANTIATE_TEST_SUITE_P(, Bind, each_supported_target(), target_name);

}  // namespace
}  // namespace pliant
