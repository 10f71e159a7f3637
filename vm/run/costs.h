#pragma once

#include <chrono>
#include <cstdint>

// When a kernel call is worth some trouble. Costs are the compiler's estimates of arithmetic.
namespace pliant {

// About 2.5 µs of arithmetic. A smaller part costs more to hand to a thread than it saves.
inline constexpr int64_t kCostPerPart = 200'000;
// Reading the clock takes as long as a small kernel, so those share a poll.
inline constexpr int64_t kCostWorthAPoll = 500'000;
// About a quarter of a second. Another thread makes such a call, so that it can be stopped.
inline constexpr int64_t kCostWorthAThread = 20'000'000'000;
inline constexpr std::chrono::milliseconds kHeartbeatPeriod{100};

}  // namespace pliant
