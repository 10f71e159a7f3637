#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>
#include <span>
#include <vector>

#include "vm/platform/target.h"

namespace pliant {

// Memory between two pages that fault when they are touched.
class GuardedPages {
 public:
  explicit GuardedPages(size_t bytes) : size_((bytes + page_ - 1) / page_ * page_) {
    start_ = static_cast<char*>(mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start_ == MAP_FAILED || mprotect(start_ + page_, size_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages() { munmap(start_, size_ + 2 * page_); }

  // `count` elements that lie against the upper guard, or else the lower.
  std::span<float> floats(size_t count, bool upper) const {
    if (count * sizeof(float) > size_) throw std::bad_alloc();
    return {reinterpret_cast<float*>(start_ + page_ + (upper ? size_ - count * sizeof(float) : 0)), count};
  }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  size_t size_;
  char* start_;
};

inline std::vector<Target> supported_targets() {
  std::vector<Target> targets = {kPortable};
  for (const Target target : shipped_targets()) {
    if (host_target().runs(target)) targets.push_back(target);
  }
  return targets;
}

// The parameters of a suite that runs once for each named target of this CPU, and their names.
inline auto each_supported_target() { return testing::ValuesIn(supported_targets()); }

inline std::string target_name(const testing::TestParamInfo<Target>& test) {
  return std::string(format_as(test.param));
}

}  // namespace pliant
