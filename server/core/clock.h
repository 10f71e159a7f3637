#pragma once

#include <chrono>

namespace pliant::server {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point later(Clock::time_point time, double seconds) {
  return time + std::chrono::duration_cast<Clock::duration>(Seconds(seconds));
}

}  // namespace pliant::server
