#include "server/scheduling/worker.h"

#include <algorithm>

namespace pliant::server {
namespace {

constexpr size_t kMostLanes = 8;  // Each may hold a full batch's memory.
// A lane that is less urgent than another pays this much more for its time. It needs some, to notice its deadlines.
constexpr int kSurcharge = 16;

}  // namespace

bool Worker::has_room_for(const Job& job) const {
  const auto lane = std::ranges::find_if(lanes_, [&](const Lane& each) { return each.suits(job); });
  if (lane == lanes_.end()) return lanes_.size() < kMostLanes;
  return lane->jobs.size() < batch_limit_ && lane->batch.has_room();
}

void Worker::start(const std::shared_ptr<Job>& job) {
  auto lane = std::ranges::find_if(lanes_, [&](const Lane& each) { return each.suits(*job); });
  try {
    job->expect_wanted(job->started_at = Clock::now());
    job->options = {.timeout = job->deadline - job->started_at, .cancel = &job->is_cancelled};
    if (lane == lanes_.end()) {
      const auto least = std::ranges::min_element(lanes_, {}, &Lane::charge);
      const Clock::duration charge = least == lanes_.end() ? Clock::duration() : least->charge;
      lane = lanes_.emplace(lanes_.begin(), *job);
      lane->charge = charge;
    }
    lane->jobs.reserve(batch_limit_);
    lane->batch.add(*job);
  } catch (const std::exception&) {
    if (lane != lanes_.end() && lane->jobs.empty()) lanes_.erase(lane);
    return job->fail(std::current_exception());
  }
  lane->jobs.push_back(job);
  ++running_;
  advance(lane);
}

void Worker::step() { advance(std::ranges::min_element(lanes_, {}, &Lane::charge)); }

void Worker::advance(Lanes::iterator lane) {
  const bool shares_time = lanes_.size() > 1;
  const Clock::time_point before = shares_time ? Clock::now() : Clock::time_point();
  std::exception_ptr breakdown;
  try {
    ended_.reserve(batch_limit_);
    for (const Batch::Item* item : lane->batch.advance()) {
      const auto job = std::ranges::find(lane->jobs, item, [](const auto& it) -> Batch::Item* { return it.get(); });
      ended_.push_back(std::move(*job));
      lane->jobs.erase(job);
    }
  } catch (const std::exception&) {
    breakdown = std::current_exception();
    ended_.swap(lane->jobs);
  }
  if (shares_time) {
    const bool yields = std::ranges::min_element(lanes_, {}, &Lane::priority)->priority < lane->priority;
    lane->charge += (Clock::now() - before) * (yields ? kSurcharge : 1);
  }
  if (lane->jobs.empty()) lanes_.erase(lane);
  if (ended_.empty()) return;

  running_ -= std::ssize(ended_);
  for (const std::shared_ptr<Job>& job : ended_) breakdown ? job->fail(breakdown) : job->end(ended_.size());
  ended_.clear();
}

}  // namespace pliant::server
