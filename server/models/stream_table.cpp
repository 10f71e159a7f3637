#include "server/models/stream_table.h"

#include <utility>

#include "server/core/refusal.h"

namespace pliant::server {

StreamTable::Lease::Lease(StreamTable& table, Owner owner, const SequenceStep& step, std::shared_ptr<ServedModel> model)
    : table_(table), starts_(step.starts), ends_(step.ends) {
  if (step.starts && !model->blank_stream())
    throw Refusal(Status::bad_request,
                  "the model {:?} keeps no state, so it takes no sequence_id: serve it with --state or --stateful",
                  model->name());
  const Key key{step.id, owner, model->name()};
  const std::scoped_lock lock(table.mutex_);
  entry_ = table.entries_.find(key);
  if (entry_ != table.entries_.end() && has_expired(entry_->second, Clock::now())) {
    table.close(std::exchange(entry_, table.entries_.end()));
    ++table.expired_;
  }
  if (entry_ == table.entries_.end()) {
    if (!step.starts)
      throw Refusal(
          Status::bad_request,
          "the sequence {} is not open: it had no sequence_start with this token, or it ended, or it was idle "
          "for {} s (--stream-idle)",
          step.id, table.idle_seconds(*model));
    if (std::ssize(table.entries_) >= table.limits_.streams)
      throw Refusal(Status::unavailable, "{} streams are open, which is the limit (--max-streams)",
                    table.limits_.streams);
    entry_ = table.entries_.try_emplace(key).first;
  } else if (entry_->second.is_leased) {
    throw Refusal(Status::conflict, "the sequence {} is in the middle of another request", step.id);
  }
  model_ = step.starts ? std::move(model) : entry_->second.model;
  entry_->second.is_leased = true;
}

StreamTable::Lease::~Lease() {
  const std::scoped_lock lock(table_.mutex_);
  Entry& entry = entry_->second;
  entry.is_leased = false;
  entry.expiry = later(Clock::now(), table_.idle_seconds(*model_));
  if (!entry.stream || entry.is_closing) table_.close(entry_);
}

void StreamTable::Lease::commit(Stream next) {
  const int64_t bytes = ends_ ? 0 : next.held_bytes();
  const std::scoped_lock lock(table_.mutex_);
  Entry& entry = entry_->second;
  if (bytes - entry.bytes > table_.limits_.stream_memory - table_.bytes_)
    throw Refusal(Status::unavailable, "with this state of {} bytes, the streams would pass {} (--max-stream-memory)",
                  bytes, table_.limits_.stream_memory);
  table_.bytes_ += bytes - std::exchange(entry.bytes, bytes);
  entry.model = model_;
  entry.stream = ends_ ? std::nullopt : std::optional(std::move(next));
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

void StreamTable::close_all_of(std::string_view model) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry->second.is_closing |= entry->first.model == model;
    entry = entry->second.is_closing && !entry->second.is_leased ? close(entry) : std::next(entry);
  }
}

StreamTable::Load StreamTable::load() const {
  const std::scoped_lock lock(mutex_);
  return {.open = std::ssize(entries_), .bytes = bytes_, .expired = expired_};
}

}  // namespace pliant::server
