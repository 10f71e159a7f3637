#include "vm/run/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "vm/core/error.h"
#include "vm/platform/cpu_count.h"

namespace pliant {
namespace {

using Body = std::function<int32_t(int64_t, int64_t)>;

int32_t run(ThreadPool& pool, int64_t range, int64_t max_parts, const Body& body) {
  const KernelFunction function = [](const Slot*, int64_t begin, int64_t end, const void* state, const Stop&) {
    return (*static_cast<const Body*>(state))(begin, end);
  };
  return pool.run({.function = function, .state = &body}, nullptr, range, max_parts);
}

using Parts = std::map<std::pair<int64_t, int64_t>, std::thread::id>;

Parts parts_of(ThreadPool& pool, int64_t range, int64_t max_parts) {
  Parts parts;
  std::mutex mutex;
  run(pool, range, max_parts, [&](int64_t begin, int64_t end) {
    const std::scoped_lock lock(mutex);
    EXPECT_TRUE(parts.emplace(std::pair(begin, end), std::this_thread::get_id()).second);
    return 0;
  });
  return parts;
}

TEST(ThreadPool, CoversTheRangeInEvenParts) {
  ThreadPool pool(5);
  for (const int64_t range : std::initializer_list<int64_t>{1, 2, 7, 100, 1024, 100003, INT64_MAX}) {
    for (const int64_t max_parts : {1, 2, 3, 19}) {
      const Parts parts = parts_of(pool, range, max_parts);
      const int64_t count = std::min({range, max_parts, int64_t{5}});
      const bool large = range >= 1024;
      ASSERT_EQ(parts.size(), count);
      int64_t next = 0;
      for (const auto& [part, thread] : parts) {
        EXPECT_EQ(part.first, next);
        EXPECT_LE(std::abs(part.second - part.first - range / count), large ? 32 : 1);
        EXPECT_TRUE(!large || part.first % 16 == 0);
        next = part.second;
      }
      EXPECT_EQ(next, range);
    }
  }
}

// No part ends before all have begun, so none is taken over.
std::vector<std::thread::id> threads_of_parts(ThreadPool& pool, int count) {
  std::vector<std::thread::id> threads(count);
  std::latch begun(count);
  run(pool, count, count, [&](int64_t begin, int64_t) {
    threads[begin] = std::this_thread::get_id();
    begun.arrive_and_wait();
    return 0;
  });
  return threads;
}

TEST(ThreadPool, OffersEachPartToTheSameThreadAcrossSleeps) {
  ThreadPool pool(3);
  const std::vector<std::thread::id> first = threads_of_parts(pool, 3);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 3);
  EXPECT_EQ(first[0], std::this_thread::get_id());
  for (int pause = 0; pause < 4000; pause += 200) {
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
    EXPECT_EQ(threads_of_parts(pool, 3), first);
  }
}

TEST(ThreadPool, TakesOverTheRestOfASlowThreadsPart) {
  ThreadPool pool(2);
  std::atomic<int64_t> done = 0;
  // Whoever has the first piece holds it until all else is done, the rest of its own part included.
  run(pool, 64, 10'000, [&](int64_t begin, int64_t end) {
    done += end - begin;
    while (begin == 0 && done != 64) std::this_thread::yield();
    return 0;
  });
  EXPECT_EQ(done, 64);
}

TEST(ThreadPool, DoesEachPieceOnce) {
  ThreadPool pool(4);
  std::vector<int> counts(100);
  for (int call = 0; call < 2000; ++call) {
    run(pool, 100, 2 + call % 3 * call, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++counts[i];
      return 0;
    });
  }
  EXPECT_EQ(counts, std::vector<int>(100, 2000));
}

TEST(ThreadPool, GivesTheFirstFailure) {
  ThreadPool pool(4);
  const auto fail = [&](int64_t returns, int64_t throws) {
    return run(pool, 4, 4, [&](int64_t begin, int64_t) {
      if (begin == throws) throw IndexFailure{};
      return begin >= returns ? 10 + static_cast<int32_t>(begin) : 0;
    });
  };
  EXPECT_EQ(fail(1, 3), 11);
  EXPECT_THROW(fail(2, 1), IndexFailure);
  EXPECT_THROW(fail(2, 0), IndexFailure);
  EXPECT_EQ(fail(4, 4), 0);
}

TEST(ThreadPool, RunsInlineWhenBusy) {
  ThreadPool pool(2);
  run(pool, 2, 2, [&](int64_t, int64_t) {
    EXPECT_EQ(parts_of(pool, 10, 2), (Parts{{{0, 10}, std::this_thread::get_id()}}));
    return 0;
  });
}

TEST(ThreadPool, IsSharedBetweenCallers) {
  ThreadPool pool(2);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      std::vector<int> counts(8);
      for (int call = 0; call < 500; ++call) {
        run(pool, 8, 2, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) ++counts[i];
          return 0;
        });
      }
      EXPECT_EQ(counts, std::vector<int>(8, 500));
    });
  }
}

TEST(ThreadPool, WorksInTheChildOfAFork) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  auto used = std::make_unique<ThreadPool>(2), unused = std::make_unique<ThreadPool>(2);
  parts_of(*used, 2, 2);
  parts_of(*unused, 2, 2);
  const auto child = [&] {
    alarm(60);  // Turns a hang into a failure.
    const size_t count = threads_of_parts(*used, 2).size();
    used.reset();
    unused.reset();
    _exit(static_cast<int>(count));
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(2), "");
  EXPECT_EQ(parts_of(*used, 2, 2).size(), 2);
}

TEST(ThreadPool, WorksInTheChildOfAForkThatCameInTheMiddleOfACall) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  ThreadPool pool(2);
  std::latch inside(2), forked(1);
  const std::jthread other([&] {
    run(pool, 2, 2, [&](int64_t, int64_t) {
      inside.count_down();
      forked.wait();
      return 0;
    });
  });
  inside.wait();
  const auto child = [&] {
    alarm(60);
    _exit(static_cast<int>(threads_of_parts(pool, 2).size()));
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(2), "");
  forked.count_down();
}

TEST(ThreadPool, RefusesBadCounts) {
  EXPECT_THROW(ThreadPool{0}, Error);
  EXPECT_THROW(ThreadPool{kMaxThreads + 1}, Error);
}

TEST(CpuCount, FollowsTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(default_thread_count(), 1);
  }).join();
}

std::optional<double> quota_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("pliant_cgroups_" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<double> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuCount, TakesTheTightestQuotaOfVersion2) {
  std::map<std::string, std::string> files = {
      {"proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
      {"proc/self/cgroup", "0::/pod/job\n"},
      {"sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"}};
  EXPECT_EQ(quota_with(files), std::nullopt);
  files["sys/fs/cgroup/cpu.max"] = "800000 100000\n";
  files["sys/fs/cgroup/pod/cpu.max"] = "250000 100000\n";
  EXPECT_EQ(quota_with(files), 2.5);
  files["proc/self/cgroup"] = "0::/\n";
  EXPECT_EQ(quota_with(files), 8);
  EXPECT_EQ(quota_with({}), std::nullopt);
}

TEST(CpuCount, ReadsVersion1WhereAContainerMountsItsOwnGroup) {
  std::map<std::string, std::string> files = {
      {"proc/self/mountinfo", "31 23 0:27 /box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
      {"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box\n"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n"}};
  EXPECT_EQ(quota_with(files), 3);
  files["sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(quota_with(files), std::nullopt);
}

}  // namespace
}  // namespace pliant
