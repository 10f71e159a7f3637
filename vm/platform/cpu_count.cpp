#include "vm/platform/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace pliant {
namespace {

namespace fs = std::filesystem;

int affinity_count() {
  std::vector<cpu_set_t> mask(64);  // The call fails unless the mask covers every CPU that the kernel could have.
  const size_t size = mask.size() * sizeof(cpu_set_t);
  return sched_getaffinity(0, size, mask.data()) == 0 ? CPU_COUNT_S(size, mask.data()) : 1;
}

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

// Lines of /proc/self/cgroup are "number:controllers:path", with no controllers for version 2.
std::optional<fs::path> own_group(const fs::path& root, bool version2) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') && std::getline(file, path)) {
    if (version2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return std::nullopt;
}

// No limit is written "max" in version 2, and -1 in version 1.
std::optional<double> quota_of(const fs::path& group, bool version2) {
  int64_t quota = 0, period = 0;
  if (version2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // id parent device mounted_group mount_point options... - type source controllers
    std::istringstream fields(line);
    std::string skipped, mounted_group, mount_point, type, controllers;
    fields >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    while (fields && skipped != "-") fields >> skipped;
    fields >> type >> skipped >> controllers;
    const bool version2 = type == "cgroup2";
    if (!version2 && !(type == "cgroup" && lists_cpu(controllers))) continue;
    const std::optional<fs::path> group = own_group(root, version2);
    if (!group) continue;

    fs::path folder = root / fs::path(mount_point).relative_path();
    for (const fs::path& name : "." / group->lexically_relative(mounted_group)) {
      if (name == "..") break;
      folder /= name;
      const std::optional<double> quota = quota_of(folder, version2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int default_thread_count() {
  // Rounded down, because threads that spin past the quota get the whole process throttled.
  const double quota = std::floor(cpu_quota().value_or(kMaxThreads));
  return static_cast<int>(std::clamp<double>(std::min<double>(affinity_count(), quota), 1, kMaxThreads));
}

}  // namespace pliant
