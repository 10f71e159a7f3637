#include "vm/link/host_function.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "vm/core/error.h"
#include "vm/link/link.h"

namespace pliant {

std::vector<HostFunction> bind_imports(const Program& program, const HostFunctions& functions) {
  const auto keys = std::views::keys(functions);
  const std::vector<std::string_view> names(keys.begin(), keys.end());
  std::vector<HostFunction> bound;
  std::map<std::string_view, const Import*> missing;
  for (const Import& import : program.imports) {
    const std::vector<size_t> found = find_names(import.name, names);
    if (found.size() > 1)
      throw Error(ErrorCode::usage, "the import {:?} could be the function {:?} or {:?}", import.name, names[found[0]],
                  names[found[1]]);
    if (import.function && !found.empty())
      throw Error(ErrorCode::usage, "the import {:?} is linked already, so a host function cannot serve it",
                  import.name);
    bound.push_back(found.empty() ? HostFunction() : functions.at(std::string(names[found[0]])));
    if (!import.function && !bound.back()) missing.emplace(import.name, &import);
  }
  if (missing.empty()) return bound;

  std::string list;
  for (const auto& [name, import] : missing) list += fmt::format("\n  {}", describe_import(*import));
  if (!names.empty()) list += fmt::format("\nthe host functions given are {}", fmt::join(names, ", "));
  throw Error(ErrorCode::unsupported,
              "these imports are missing:{}\nlink a model that exports each (--link, link=), or give a host function "
              "(functions=)",
              list);
}

}  // namespace pliant
