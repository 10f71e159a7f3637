#include "session/batch.h"

#include <algorithm>
#include <utility>

#include "ops/matrix/shares.h"
#include "vm/core/error.h"
#include "vm/platform/float_mode.h"
#include "vm/run/costs.h"

namespace pliant {
namespace {

// Each item holds planned memory of its own, so large ones get less company.
constexpr int64_t kMostHeldBytes = 256 << 20;
constexpr std::chrono::microseconds kLongestTurn{500};

}  // namespace

std::vector<Datum> Batch::Item::take_outputs() {
  if (failure_) std::rethrow_exception(failure_);
  return call_ ? stream->commit(*call_, std::move(results_)) : std::move(results_);
}

void Batch::run(Runner& runner, std::span<Item* const> items) {
  if (items.empty()) return;
  const size_t width = matrix::ceil_div(std::ssize(items), matrix::ceil_div(std::ssize(items), kMostItems));
  Batch batch(runner, Order::throughput);
  // Each item may be too short for a heartbeat of its own.
  const auto heartbeat = items.front()->options.heartbeat;
  Clock::time_point last_heartbeat = Clock::now();
  for (auto next = items.begin(); next != items.end() || batch.size() > 0;) {
    if (next != items.end() && batch.size() < width && batch.has_room()) batch.add(**next++);
    if (batch.advance().empty() || !heartbeat || Clock::now() - last_heartbeat < kHeartbeatPeriod) continue;
    heartbeat();
    last_heartbeat = Clock::now();
  }
}

bool Batch::has_room() const {
  int64_t held = 0;
  for (const Item* item : waiting_) held += item->pause_->held_bytes;
  for (const Item* item : resting_) held += item->pause_->held_bytes;
  return size() < kMostItems && held < kMostHeldBytes;
}

std::span<Batch::Item* const> Batch::advance() {
  ended_.clear();
  if (!starting_.empty()) {
    Item& item = *starting_.front();
    starting_.pop_front();
    start(item);
  } else if (!resting_.empty() && (waiting_.empty() || Clock::now() >= rest_until_)) {
    Item& item = *resting_.front();
    resting_.pop_front();
    const Clock::time_point before = Clock::now();
    take_turn(item);
    const Clock::time_point after = Clock::now();
    rest_until_ = after + (after - before);  // Those that share their calls now get as much time.
  } else if (!waiting_.empty()) {
    make_calls_at(last_place_ = next_place());
  }
  if (size() == 0) engagement_.reset();
  return ended_;
}

void Batch::start(Item& item) {
  try {
    if (item.stream) item.call_.emplace(item.stream->begin(item.inputs, item.options, item.ends_signal));
    item.context_ = runner_.take_context();
    item.context_->begin(item.call_ ? item.call_->arguments : item.inputs,
                         item.call_ ? item.call_->options : item.options,
                         order_ == Order::fair ? Pauses::often : Pauses::to_share);
  } catch (const Error&) {
    return fail(item);
  } catch (const std::bad_alloc&) {
    return fail(item);
  }
  if (leaves_out_waiting(item)) item.paused_at_ = Clock::now();
  take_turn(item);
}

void Batch::take_turn(Item& item, bool call_is_made, Clock::duration shared_time) {
  try {
    Resumption resumption{.call_is_made = call_is_made};
    if (leaves_out_waiting(item)) resumption.waited = Clock::now() - item.paused_at_ - shared_time;
    item.pause_ = item.context_->proceed(resumption, item.results_);
    for (std::optional<Clock::time_point> limit; item.pause_ && !item.pause_->kernel;) {
      const Clock::time_point now = Clock::now();
      if (!limit) limit = now + kLongestTurn;
      if (now >= *limit) return resting_.push_back(&item);
      item.pause_ = item.context_->proceed({}, item.results_);
    }
    if (!item.pause_) return end(item);
    if (leaves_out_waiting(item)) item.paused_at_ = Clock::now();
    waiting_.push_back(&item);
  } catch (const Error& error) {
    try {
      if (item.call_) item.call_->zeros.explain(error);
      throw;
    } catch (const Error&) {
      fail(item);
    }
  } catch (const std::bad_alloc&) {
    fail(item);
  }
}

void Batch::end(Item& item) {
  runner_.give_back(std::move(item.context_));
  if (item.call_) item.stream->confirm(*item.call_, item.results_);
  ended_.push_back(&item);
}

// With the exception that is being handled.
void Batch::fail(Item& item) {
  item.failure_ = std::current_exception();
  item.context_.reset();
  ended_.push_back(&item);
}

// Going through the code in order lets items that are behind catch up. A fair batch starts again from the top only when
// it has reached the bottom, so that an item which has left a loop gets to its end within one trip of the others.
const uint32_t* Batch::next_place() const {
  const auto rank = [&](const Item* item) {
    const uint32_t* place = item->pause_->place;
    return std::pair(order_ == Order::fair && !std::less()(last_place_, place), reinterpret_cast<uintptr_t>(place));
  };
  return (*std::ranges::min_element(waiting_, {}, rank))->pause_->place;
}

void Batch::make_calls_at(const uint32_t* place) {
  at_place_.clear();
  std::erase_if(waiting_, [&](Item* item) {
    if (item->pause_->place == place) at_place_.push_back(item);
    return item->pause_->place == place;
  });
  for (auto first = at_place_.begin(); first != at_place_.end();) {
    const Pause& leader = *(*first)->pause_;
    int64_t cost = leader.cost;
    const auto last = std::partition(first + 1, at_place_.end(), [&](const Item* item) {
      const Pause& other = *item->pause_;
      // Nothing can stop a shared call, so it must not be long.
      return leader.kernel->sharing->can_share(leader.arguments, other.arguments) &&
             (cost += other.cost) < kCostWorthAThread;
    });
    last - first == 1 ? take_turn(**first) : make_together({first, last});
    first = last;
  }
}

void Batch::make_together(std::span<Item* const> group) {
  const Pause& leader = *group.front()->pause_;
  const bool is_timed = std::ranges::any_of(group, [&](const Item* item) { return leaves_out_waiting(*item); });
  const Clock::time_point before = is_timed ? Clock::now() : Clock::time_point();
  try {
    int64_t cost = 0;
    calls_.clear();
    for (const Item* item : group) {
      calls_.push_back(item->pause_->arguments);
      cost += item->pause_->cost;
    }
    const StandardFloatMode float_mode;
    const BoundKernel kernel{.function = leader.kernel->sharing->function, .state = leader.kernel->state};
    const Slot arguments[] = {{.address = static_cast<void*>(calls_.data())}, {.integer = std::ssize(calls_)}};
    if (ThreadPool* pool = runner_.pool(); pool && cost >= 2 * kCostPerPart) {
      if (!engagement_) engagement_.emplace(*pool);
      pool->run(kernel, arguments, leader.range, cost / kCostPerPart);
    } else {
      kernel.function(arguments, 0, leader.range, kernel.state, kNeverStop);
    }
  } catch (const std::exception&) {
    for (Item* item : group) fail(*item);
    return;
  }
  const Clock::duration time = is_timed ? Clock::now() - before : Clock::duration();
  for (Item* item : group) take_turn(*item, true, time);
}

}  // namespace pliant
