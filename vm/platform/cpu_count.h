#pragma once

#include <filesystem>
#include <optional>

namespace pliant {

inline constexpr int kMaxThreads = 1024;

// The tightest CPU quota of this process's control groups (version 1 or 2) and their parents, in CPUs.
// `root` is the folder that holds proc/ and the mounts that it names.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

// The CPUs that this process may use: its affinity mask, capped by its container's quota.
int default_thread_count();

}  // namespace pliant
