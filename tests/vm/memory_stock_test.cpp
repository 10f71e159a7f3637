#include "vm/run/memory_stock.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "vm/platform/thread_binding.h"

namespace pliant {
namespace {

// Holds pieces of all these sizes at once, and fills them, which AddressSanitizer checks.
void use_at_once(MemoryStock& stock, const std::vector<size_t>& sizes) {
  std::vector<void*> pieces;
  pieces.reserve(sizes.size());
  for (const size_t size : sizes) pieces.push_back(std::memset(MemoryStock::allocate(size, &stock), 1, size));
  for (void* piece : pieces) MemoryStock::release(piece, &stock);
}

TEST(MemoryStock, ServesAnyRequestsThatAreSmallerThanThoseItMeasured) {
  const std::vector<size_t> largest = {1 << 20, 300'000, 5000, 5000, 5000, 4096, 17, 1};
  MemoryStock stock;
  use_at_once(stock, largest);
  stock.settle();
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): tests are repeatable.
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<size_t> sizes = largest;
    for (size_t& size : sizes) size >>= random() % 12;
    use_at_once(stock, sizes);
  }
  EXPECT_EQ(stock.shortfalls(), 0);
}

TEST(MemoryStock, GoesToTheHeapOnceForALargerRequest) {
  MemoryStock stock;
  use_at_once(stock, {100});
  stock.settle();
  use_at_once(stock, {100'000});
  use_at_once(stock, {100'000});
  EXPECT_EQ(stock.shortfalls(), 1);
}

TEST(MemoryStock, MakesUpForPiecesThatLeaveAndOutliveIt) {
  std::vector<void*> kept;
  {
    MemoryStock stock;
    use_at_once(stock, {1000});
    stock.settle();
    for (int i = 0; i < 10; ++i) {
      kept.push_back(MemoryStock::allocate(1000, &stock));
      ASSERT_TRUE(stock.refill());
    }
    EXPECT_EQ(stock.shortfalls(), 0);
  }
  std::thread([&] {
    for (void* piece : kept) MemoryStock::release(std::memset(piece, 1, 1000), nullptr);
  }).join();
}

TEST(ThreadBinding, IsSeenOnlyByItsOwnThreadAndWhileItLives) {
  int outer = 0;
  const ThreadBinding binding(&outer);
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int own = 0; own < 200; ++own) {
        EXPECT_EQ(ThreadBinding::current(), nullptr);
        const ThreadBinding inner(&own);
        std::this_thread::yield();
        EXPECT_EQ(ThreadBinding::current(), &own);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(ThreadBinding::current(), &outer);
}

}  // namespace
}  // namespace pliant
