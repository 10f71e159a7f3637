#include "vm/run/recycler.h"

#include <gtest/gtest.h>

#include <cstring>
#include <set>

namespace pliant {
namespace {

constexpr int64_t kLarge = 100'000;

TEST(Recycler, NeverLendsWhatIsStillInUse) {
  Recycler recycler;
  std::vector<std::shared_ptr<void>> held;
  std::set<void*> addresses;
  for (int i = 0; i < 1500; ++i) {
    recycler.allocate(kLarge);
    EXPECT_TRUE(addresses.insert(held.emplace_back(recycler.allocate(kLarge)).get()).second);
  }
}

TEST(Recycler, LendsTheSameMemoryForASlightlyLargerSize) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "nothing is recycled under AddressSanitizer";
#endif
  Recycler recycler;
  const void* first = recycler.allocate(kLarge).get();
  const std::vector<char> competitor(kLarge);
  EXPECT_EQ(recycler.allocate(kLarge + 100).get(), first);
}

TEST(Recycler, WhatItLentOutlivesIt) {
  const std::shared_ptr<void> memory = Recycler().allocate(kLarge);
  std::memset(memory.get(), 7, kLarge);
  const std::vector<char> competitor(kLarge);
  EXPECT_EQ(static_cast<char*>(memory.get())[0], 7);
}

}  // namespace
}  // namespace pliant
