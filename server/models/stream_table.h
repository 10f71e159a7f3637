#pragma once

#include <map>

#include "server/core/options.h"
#include "server/models/served_model.h"
#include "server/protocol/infer_request.h"

namespace pliant::server {

// The open streams, by model and sequence_id.
class StreamTable {
  using Key = std::pair<std::string, std::string>;

 public:
  // The sole use of a stream, for one request. Unless that commits, the stream stays as it was.
  class Lease {
   public:
    // Throws a refusal if the stream is unknown or in use, or would be one too many.
    Lease(StreamTable& table, std::string_view name, const SequenceStep& step, std::shared_ptr<ServedModel> latest);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const std::shared_ptr<ServedModel>& model() const { return model_; }  // The version that the stream started with.
    const Stream& stream() const { return *stream_; }
    // Makes `next` the stream, or ends it. Throws a refusal if there is no room for its state.
    void commit(Stream next);

   private:
    StreamTable& table_;
    Key key_;
    bool ends_;
    std::shared_ptr<ServedModel> model_;
    std::optional<Stream> stream_;
  };

  explicit StreamTable(const Limits& limits) : limits_(limits) {}

  // Closes the streams that have been idle too long, and gives whether there were any.
  bool expire();

  struct Load {
    int64_t open, bytes, expired;
  };
  Load load() const;

 private:
  struct Entry {
    std::shared_ptr<ServedModel> model;
    std::optional<Stream> stream;  // Absent before the first commit, and after the last.
    int64_t bytes = 0;
    Clock::time_point last_use;
    bool is_leased = false;
  };
  using Entries = std::map<Key, Entry>;

  bool has_expired(const Entry& entry, Clock::time_point now) const;
  Entries::iterator close(Entries::iterator entry);

  const Limits limits_;
  mutable std::mutex mutex_;
  Entries entries_;
  int64_t bytes_ = 0;
  int64_t expired_ = 0;
};

}  // namespace pliant::server
