#pragma once

#include <deque>
#include <exception>

#include "session/runner.h"
#include "vm/run/thread_pool.h"

namespace pliant {

// Runs many items of one model in step, so that they read its weights once between them.
//
// Each item is an ordinary run in a context of its own, which pauses before a matmul or a convolution of few rows.
// The items that wait at the same call make it together. So an item has the bits that it has alone, follows its own
// path through loops and branches, and fails alone. One thread at a time may use a batch.
class Batch {
 public:
  using Clock = std::chrono::steady_clock;

  // One run. It and all that it refers to must stay in place until it has ended, or until the batch is gone.
  class Item {
   public:
    std::span<const Datum> inputs;
    RunOptions options;
    Stream* stream = nullptr;  // If there is one, this is a call of it.
    bool ends_signal = false;  // As Stream::finish.

    // Once it has ended: why it failed, or null.
    const std::exception_ptr& failure() const { return failure_; }
    // Once it has ended: throws its failure, or gives its outputs. Its stream advances only now.
    std::vector<Datum> take_outputs();

   private:
    friend Batch;

    std::unique_ptr<Context> context_;
    std::optional<Stream::Call> call_;
    const Pause* pause_ = nullptr;
    Clock::time_point paused_at_;  // Only if its time limit leaves out waiting.
    std::vector<Datum> results_;
    std::exception_ptr failure_;
  };

  enum class Order : uint8_t {
    // Items that are ahead wait for the others, so that each call is shared by as many as possible. Time limits leave
    // out the time in which an item waits.
    throughput,
    // No item waits for another's loop or long run to end. Time limits count all time.
    fair,
  };

  static constexpr size_t kMostItems = 64;

  // `runner` must outlive the batch.
  Batch(Runner& runner, Order order) : runner_(runner), order_(order) {}

  // Runs all of `items` to their ends, some dozens at a time. It throws only what a heartbeat throws.
  static void run(Runner& runner, std::span<Item* const> items);

  // The items that have been added and have not ended.
  size_t size() const { return starting_.size() + waiting_.size() + resting_.size(); }
  // Whether another item is welcome, given their number and the memory that they hold.
  bool has_room() const;
  // An item may join between any two steps.
  void add(Item& item) { starting_.push_back(&item); }
  // Takes one short step, unless the batch is empty. Gives the items that it has ended, until the next step.
  std::span<Item* const> advance();

 private:
  void start(Item& item);
  void take_turn(Item& item, bool call_is_made = false, Clock::duration shared_time = {});
  void end(Item& item);
  void fail(Item& item);
  const uint32_t* next_place() const;
  void make_calls_at(const uint32_t* place);
  void make_together(std::span<Item* const> group);
  bool leaves_out_waiting(const Item& item) const { return order_ == Order::throughput && item.options.timeout; }

  Runner& runner_;
  Order order_;
  std::deque<Item*> starting_;
  std::vector<Item*> waiting_;  // At a call that can be shared.
  std::deque<Item*> resting_;   // After a long turn.
  std::vector<Item*> ended_;
  const uint32_t* last_place_ = nullptr;
  Clock::time_point rest_until_;
  std::optional<ThreadPool::Engagement> engagement_;
  // These are kept only for their capacity.
  std::vector<Item*> at_place_;
  std::vector<const Slot*> calls_;
};

}  // namespace pliant
