#pragma once

#include "vm/core/progress.h"

namespace pliant {

// While one lives, the compile on its thread reports to `callback`, which may be empty.
class ProgressScope {
 public:
  explicit ProgressScope(const ProgressCallback& callback);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

  static void report(std::string_view stage, size_t done = 0, size_t total = 0);
  // Repeats the latest report if one is due. Whatever makes or visits nodes one by one calls this for each, so that
  // the callback can stop a long stage.
  static void poll();

  // Sends the last report. The destructor would too, but must drop what the callback throws.
  void finish();

 private:
  const ProgressCallback& callback_;
  ProgressScope* outer_;
  std::chrono::steady_clock::time_point start_, next_;
  Progress latest_{.stage = "reading the model"};
  bool has_reported_ = false;
};

}  // namespace pliant
