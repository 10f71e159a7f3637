#pragma once

#include <map>

#include "server/core/options.h"
#include "server/models/served_model.h"
#include "server/protocol/infer_request.h"
#include "server/protocol/tokens.h"

namespace pliant::server {

// The open streams, by sequence_id, token and model. So each token has ids of its own.
class StreamTable {
  struct Key {
    std::string id;
    Owner owner;
    std::string model;

    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    std::shared_ptr<ServedModel> model;
    std::optional<Stream> stream;  // Absent before the first commit, and after the last.
    int64_t bytes = 0;
    Clock::time_point expiry;
    bool is_leased = false;
    bool is_closing = false;  // Its model was unloaded during the lease.
  };
  using Entries = std::map<Key, Entry>;

 public:
  // The sole use of a stream, for one request. Unless that commits, the stream stays as it was.
  class Lease {
   public:
    // `model` is the one for a stream that starts. Throws a refusal if the stream is unknown or in use, or would be
    // one too many.
    Lease(StreamTable& table, Owner owner, const SequenceStep& step, std::shared_ptr<ServedModel> model);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const std::shared_ptr<ServedModel>& model() const { return model_; }  // The version that the stream started with.
    const Stream& stream() const { return starts_ ? *model_->blank_stream() : *entry_->second.stream; }
    // Makes `next` the stream, or ends it. Throws a refusal if there is no room for its state.
    void commit(Stream next);

   private:
    StreamTable& table_;
    Entries::iterator entry_;
    bool starts_, ends_;
    std::shared_ptr<ServedModel> model_;
  };

  explicit StreamTable(const Limits& limits) : limits_(limits) {}

  // Closes the streams that have been idle too long, and gives whether there were any.
  bool expire();
  void close_all_of(std::string_view model);

  struct Load {
    int64_t open, bytes, expired;
  };
  Load load() const;

 private:
  static bool has_expired(const Entry& entry, Clock::time_point now) { return !entry.is_leased && entry.expiry < now; }
  double idle_seconds(const ServedModel& model) const { return model.idle_seconds().value_or(limits_.stream_idle); }
  Entries::iterator close(Entries::iterator entry);

  const Limits limits_;
  mutable std::mutex mutex_;
  Entries entries_;
  int64_t bytes_ = 0;
  int64_t expired_ = 0;
};

}  // namespace pliant::server
