#include "compiler/ir/heartbeat.h"

#include <utility>

namespace pliant {
namespace {

constexpr std::chrono::milliseconds kBeatPeriod{100};

thread_local Heartbeat* current_heartbeat = nullptr;

}  // namespace

Heartbeat::Heartbeat(void (*function)())
    : outer_(std::exchange(current_heartbeat, this)),
      function_(function),
      next_(std::chrono::steady_clock::now() + kBeatPeriod) {}

Heartbeat::~Heartbeat() { current_heartbeat = outer_; }

void Heartbeat::poll() {
  Heartbeat* heartbeat = current_heartbeat;
  if (!heartbeat || std::chrono::steady_clock::now() < heartbeat->next_) return;
  heartbeat->function_();
  heartbeat->next_ = std::chrono::steady_clock::now() + kBeatPeriod;
}

}  // namespace pliant
