#include "server/models/stream_table.h"

#include <utility>

namespace pliant::server {

StreamTable::Lease::Lease(StreamTable& table, std::string_view name, const SequenceStep& step,
                          std::shared_ptr<ServedModel> latest)
    : table_(table), key_(name, step.id), ends_(step.ends) {
  if (step.starts && !latest->blank_stream())
    throw Refusal(Status::bad_request,
                  "the model {:?} keeps no state, so it takes no sequence_id: serve it with --state or --stateful",
                  name);
  const std::scoped_lock lock(table.mutex_);
  auto found = table.entries_.find(key_);
  if (found != table.entries_.end() && table.has_expired(found->second, Clock::now())) {
    table.close(std::exchange(found, table.entries_.end()));
    ++table.expired_;
  }
  if (found == table.entries_.end()) {
    if (!step.starts)
      throw Refusal(Status::bad_request,
                    "the sequence {} is not open: it had no sequence_start, or it ended, or it was idle for {} s "
                    "(--stream-idle)",
                    step.id, table.limits_.stream_idle);
    if (std::ssize(table.entries_) >= table.limits_.streams)
      throw Refusal(Status::unavailable, "{} streams are open, which is the limit (--max-streams)",
                    table.limits_.streams);
  } else if (found->second.is_leased) {
    throw Refusal(Status::conflict, "the sequence {} is in the middle of another request", step.id);
  }
  model_ = step.starts ? std::move(latest) : found->second.model;
  stream_ = step.starts ? model_->blank_stream() : found->second.stream;
  table.entries_[key_].is_leased = true;
}

StreamTable::Lease::~Lease() {
  const std::scoped_lock lock(table_.mutex_);
  const auto found = table_.entries_.find(key_);
  found->second.is_leased = false;
  found->second.last_use = Clock::now();
  if (!found->second.stream) table_.close(found);
}

void StreamTable::Lease::commit(Stream next) {
  const int64_t bytes = ends_ ? 0 : next.held_bytes();
  const std::scoped_lock lock(table_.mutex_);
  Entry& entry = table_.entries_.at(key_);
  if (bytes - entry.bytes > table_.limits_.stream_memory - table_.bytes_)
    throw Refusal(Status::unavailable, "with this state of {} bytes, the streams would pass {} (--max-stream-memory)",
                  bytes, table_.limits_.stream_memory);
  table_.bytes_ += bytes - std::exchange(entry.bytes, bytes);
  entry.model = model_;
  entry.stream = ends_ ? std::nullopt : std::optional(std::move(next));
}

bool StreamTable::has_expired(const Entry& entry, Clock::time_point now) const {
  return !entry.is_leased && later(entry.last_use, limits_.stream_idle) < now;
}

StreamTable::Entries::iterator StreamTable::close(Entries::iterator entry) {
  bytes_ -= entry->second.bytes;
  return entries_.erase(entry);
}

bool StreamTable::expire() {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const int64_t before = std::ssize(entries_);
  for (auto entry = entries_.begin(); entry != entries_.end();)
    entry = has_expired(entry->second, now) ? close(entry) : std::next(entry);
  expired_ += before - std::ssize(entries_);
  return std::ssize(entries_) < before;
}

StreamTable::Load StreamTable::load() const {
  const std::scoped_lock lock(mutex_);
  return {.open = std::ssize(entries_), .bytes = bytes_, .expired = expired_};
}

}  // namespace pliant::server
