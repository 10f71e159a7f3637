#pragma once

#include <atomic>
#include <memory>

namespace pliant {

// What `make` gave at the first call. A static variable would do the same under a lock, which a fork at that moment
// leaves held for ever in the child. Here, threads that come at once all call `make`, and one result is kept.
template <auto make>
const auto& made_once() {
  using Result = const decltype(make());
  static constinit std::atomic<Result*> kept = nullptr;
  Result* earlier = kept.load(std::memory_order_acquire);
  if (earlier) return *earlier;
  auto made = std::make_unique<Result>(make());
  return kept.compare_exchange_strong(earlier, made.get()) ? *made.release() : *earlier;
}

}  // namespace pliant
