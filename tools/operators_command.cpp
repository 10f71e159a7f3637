#include <fmt/ranges.h>

#include "frontends/onnx/operator_list.h"
#include "frontends/torch/import.h"
#include "tools/commands.h"

namespace pliant::tools {

// A Markdown table, which docs/operators.md holds too.
void operators_command() {
  constexpr std::pair<OperatorSupport, std::string_view> kRows[] = {
      {OperatorSupport::translated, "Translated"},
      {OperatorSupport::from_function_body, "From the standard's function body"},
      {OperatorSupport::refused, "Refused"},
  };
  fmt::print("| Domain | Support | Operators |\n| --- | --- | --- |\n");
  for (const auto& [domain, operators] : onnx_operators())
    for (const auto& [wanted, label] : kRows) {
      std::vector<std::string_view> names;
      for (const auto& [name, support] : operators)
        if (support == wanted) names.push_back(name);
      if (!names.empty()) fmt::print("| `{}` | {} ({}) | {} |\n", domain, label, names.size(), fmt::join(names, ", "));
    }
  const std::vector<std::string_view> aten = torch_operators();
  fmt::print("| PyTorch | Translated ({}) | `{}` |\n", aten.size(), fmt::join(aten, ", "));
}

}  // namespace pliant::tools
