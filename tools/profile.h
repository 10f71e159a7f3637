#pragma once

#include <filesystem>
#include <map>

#include "vm/run/context.h"

namespace pliant::tools {

// Seconds in the unit that suits them.
std::string duration(double seconds);

// The time at each place that calls a kernel, over several runs.
class KernelTimes {
 public:
  void add_run(const Profile& profile);
  void print(const Program& program) const;

 private:
  struct Place {
    int64_t calls = 0;  // These two are of one run.
    double cost = 0;
    std::vector<double> seconds;  // In each run.
  };

  std::map<std::pair<uint32_t, uint32_t>, Place> by_kernel_and_site_;
  int64_t left_out_ = 0;
};

// Writes one run in the Trace Event format.
void write_trace(const Program& program, const Profile& profile, const std::filesystem::path& path);

}  // namespace pliant::tools
