#pragma once

#include <chrono>

namespace pliant {

// While one lives, a compile on its thread calls `function` about ten times a second. That may throw to stop it.
class Heartbeat {
 public:
  explicit Heartbeat(void (*function)());
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  // Whatever makes or visits nodes one by one calls this for each.
  static void poll();

 private:
  Heartbeat* outer_;
  void (*function_)();
  std::chrono::steady_clock::time_point next_;
};

}  // namespace pliant
