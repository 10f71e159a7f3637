#include "session/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>

namespace pliant {

std::optional<std::string> progress_bar(const Progress& progress) {
  constexpr size_t kWidth = 20;
  const auto seconds = static_cast<int64_t>(progress.elapsed.count());
  if (seconds == 0) return std::nullopt;
  if (progress.is_over) return "";
  const size_t filled = kWidth * progress.done / std::max<size_t>(progress.total, 1);
  const std::string count = progress.total == 0 ? "" : fmt::format(", {} of {}", progress.done, progress.total);
  return fmt::format("compiling, {} s [{:-<{}}] {}{}", seconds, std::string(filled, '#'), kWidth, progress.stage,
                     count);
}

// Wrapping is off meanwhile, since a bar that took two lines would leave the first behind.
std::string redrawing(std::string_view bar) { return fmt::format("\r\x1b[K\x1b[?7l{}\x1b[?7h", bar); }

}  // namespace pliant
