#include "vm/platform/target.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "vm/core/error.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"

namespace pliant {
namespace {

constexpr Target with_features(Target target, uint64_t more) { return {target.architecture, target.features | more}; }

TEST(Target, RunsWhatNeedsOnlyItsFeatures) {
  constexpr Target kLaptop = with_features(x64::kAvx2, x64::avx_vnni);
  EXPECT_TRUE(kLaptop.runs(x64::kAvx2));
  EXPECT_TRUE(kLaptop.runs(kPortable));
  EXPECT_FALSE(kLaptop.runs(x64::kAvx512));
  EXPECT_FALSE(x64::kAvx512.runs(kLaptop));
  EXPECT_FALSE(kPortable.runs(x64::kAvx2));
  EXPECT_FALSE((Target{Architecture{2}, ~uint64_t{0}}.runs(x64::kAvx2)));
  EXPECT_EQ(common_target(kLaptop, x64::kAvx512), x64::kAvx2);
  EXPECT_EQ(common_target(kLaptop, kPortable), kPortable);
}

TEST(Target, GetsTheBestShippedCodeThatItRuns) {
  EXPECT_EQ(code_target(with_features(x64::kAvx512, x64::amx_int8)), x64::kAvx512);
  EXPECT_EQ(format_as(with_features(x64::kAvx2, x64::avx_vnni)), "avx2");
  EXPECT_EQ(code_target({Architecture::x86_64, x64::kAvx512.features & ~x64::fma}), kPortable);
}

#ifdef __x86_64__
TEST(Target, OfTheHostAgreesWithTheCompilersOwnDetection) {
  const auto has = [](x64::Feature feature) { return (host_target().features & feature) != 0; };
  EXPECT_EQ(has(x64::avx2), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(has(x64::fma), __builtin_cpu_supports("fma") != 0);
  EXPECT_EQ(has(x64::avx512), __builtin_cpu_supports("avx512vl") != 0);
  EXPECT_EQ(has(x64::avx512_vnni), __builtin_cpu_supports("avx512vnni") != 0);
}
#endif

// The variable is read once, so each case needs a process of its own.
TEST(Target, IsLoweredByTheEnvironment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_unless_active = [](const char* name, Target expected) {
    setenv("PLIANT_ISA", name, 1);
    try {
      _exit(active_target() == expected ? 0 : 1);
    } catch (const Error& error) {
      std::cerr << error.what();
      _exit(9);
    }
  };
  EXPECT_EXIT(exit_unless_active("", host_target()), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_unless_active("portable", kPortable), testing::ExitedWithCode(0), "");
  const bool is_x86 = host_target().architecture == Architecture::x86_64;
  const Target lowest = common_target(host_target(), is_x86 ? x64::kAvx2 : aarch64::kNeon);
  EXPECT_EXIT(exit_unless_active(is_x86 ? "avx2" : "neon", lowest), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_unless_active(is_x86 ? "neon" : "avx2", kPortable), testing::ExitedWithCode(9),
              is_x86 ? "must be portable, avx2 or avx512" : "must be portable or neon");
}

}  // namespace
}  // namespace pliant
