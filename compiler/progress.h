#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace pliant {

// While one lives, a compile on its thread that takes long keeps a line up to date on standard error, if that is a
// terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // `total` is 0 for a stage that does not count its work.
  static void report(std::string_view stage, size_t done = 0, size_t total = 0);

 private:
  ProgressLine* outer_;
  std::chrono::steady_clock::time_point start_, next_;
  bool is_shown_ = false;
};

}  // namespace pliant
