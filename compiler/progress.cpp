#include "compiler/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace pliant {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kQuietTime{1000}, kInterval{100};
constexpr const char* kClearLine = "\r\x1b[K";

thread_local ProgressLine* current = nullptr;

}  // namespace

ProgressLine::ProgressLine()
    : outer_(std::exchange(current, isatty(STDERR_FILENO) ? this : nullptr)),
      start_(Clock::now()),
      next_(start_ + kQuietTime) {}

ProgressLine::~ProgressLine() {
  current = outer_;
  if (is_shown_) std::fputs(kClearLine, stderr);
}

void ProgressLine::report(std::string_view stage, size_t done, size_t total) {
  if (!current || Clock::now() < current->next_) return;
  current->next_ = Clock::now() + kInterval;
  current->is_shown_ = true;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - current->start_).count();
  const std::string count = total == 0 ? "" : fmt::format(", {} of {}", done, total);
  std::fputs(fmt::format("{}compiling ({} s): {}{}", kClearLine, seconds, stage, count).c_str(), stderr);
}

}  // namespace pliant
