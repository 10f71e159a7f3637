#include "frontends/torch/export/targets.h"

#include <fmt/format.h>

namespace pliant::torch_import {

std::string operator_for(std::string_view target) {
  const auto take_name = [&] {
    const std::string_view name = target.substr(0, target.find('.'));
    target.remove_prefix(std::min(name.size() + 1, target.size()));
    return name;
  };
  if (constexpr std::string_view kPrefix = "torch.ops."; target.starts_with(kPrefix)) {
    target.remove_prefix(kPrefix.size());
    const std::string_view space = take_name(), name = take_name();
    // Where their defaults are left out, the two forms of stft have the same arguments.
    if (name == "stft" && target == "center") return "stft.center";
    return space == "aten" || space == "prim" ? std::string(name) : fmt::format("{}::{}", space, name);
  }
  constexpr std::pair<std::string_view, std::string_view> kPython[] = {
      {"truediv", "div"},       {"mod", "remainder"},     {"and_", "__and__"},        {"or_", "__or__"},
      {"lshift", "__lshift__"}, {"rshift", "__rshift__"}, {"getitem", "__getitem__"}, {"pos", "item"},
      {"sym_sum", "sum"},       {"_sym_sqrt", "sqrt"},
  };
  take_name();
  for (const auto& [python, name] : kPython)
    if (target == python) return std::string(name);
  return std::string(target);
}

}  // namespace pliant::torch_import
