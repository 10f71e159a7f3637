#pragma once

#include <array>
#include <map>
#include <mutex>

#include "server/core/refusal.h"
#include "server/models/stream_table.h"

namespace pliant::server {

// What /metrics reports, in Prometheus's text format.
class Metrics {
 public:
  struct Requests {
    int64_t held, running, waiting;
  };

  // Its series start at 0, as Prometheus would see no increase in one that first appears as 1.
  void add_model(const std::string& name);

  // A model that has not been added counts as "", so that clients cannot add labels without end.
  void count_request(std::string_view model, Status status, Seconds time);
  void count_reload(const std::string& model, bool succeeded);

  std::string text(const Requests& requests, const StreamTable::Load& streams) const;

 private:
  static constexpr std::array kBounds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                      0.25,   0.5,   1.0,    2.5,   5.0,  10.0,  60.0};

  struct OfModel {
    std::map<Status, int64_t> requests;
    std::array<int64_t, kBounds.size()> within{};  // The successes that took up to each bound.
    int64_t successes = 0;
    double seconds = 0;
    std::map<bool, int64_t> reloads;
  };

  mutable std::mutex mutex_;
  std::map<std::string, OfModel, std::less<>> models_;
};

}  // namespace pliant::server
