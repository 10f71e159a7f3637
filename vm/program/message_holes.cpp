#include "vm/program/message_holes.h"

namespace pliant {

std::string fill_holes(std::string_view message, size_t count, const std::function<std::string(size_t)>& text_of) {
  std::string filled;
  for (size_t n = 0; n < count; ++n) {
    const size_t hole = message.find("{}");
    if (hole == std::string_view::npos) break;
    filled.append(message.substr(0, hole)).append(text_of(n));
    message.remove_prefix(hole + 2);
  }
  return filled.append(message);
}

}  // namespace pliant
