#include "frontends/torch/files/user_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace pliant::torch_import {
namespace {

bool is_library(std::string_view file) {
  constexpr std::string_view kParts[] = {"-packages/torch/", "/torch/nn/",      "/torch/_",      "/torch/jit/",
                                         "torch/fx/",        "<eval_with_key>", "/pliant/_torch"};
  return file.empty() || std::ranges::any_of(kParts, [&](auto part) { return file.find(part) != file.npos; });
}

std::string line_after(std::string_view file, std::string_view digits) {
  int64_t line = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), line);
  return line > 0 ? user_line(file, line) : "";
}

}  // namespace

std::string user_line(std::string_view file, int64_t line) {
  return is_library(file) ? "" : fmt::format("{}:{}", file.substr(file.find_last_of("/\\") + 1), line);
}

std::string user_line_in_traceback(std::string_view traceback) {
  constexpr std::string_view kBefore = "File \"", kAfter = "\", line ";
  std::string found;
  for (const auto part : std::views::split(traceback, '\n')) {
    const std::string_view text(part.begin(), part.end());
    const size_t begin = text.find(kBefore), end = text.find(kAfter);
    if (end == text.npos || begin == text.npos || begin + kBefore.size() > end) continue;
    const std::string_view file = text.substr(0, end).substr(begin + kBefore.size());
    if (std::string line = line_after(file, text.substr(end + kAfter.size())); !line.empty()) found = std::move(line);
  }
  return found;
}

std::string user_line_in_trace(std::string_view stack) {
  for (const auto part : std::views::split(stack, '\n')) {
    const std::string_view text(part.begin(), part.end());
    // The line that called from_torch is no part of the module, and must not change the names of its layers.
    if (text.find("/pliant/torch/_from_torch.py") != text.npos) break;
    const size_t open = text.rfind('(', text.rfind("): "));
    if (open == text.npos) continue;
    if (std::string line = line_after(text.substr(0, open), text.substr(open + 1)); !line.empty()) return line;
  }
  return "";
}

}  // namespace pliant::torch_import
