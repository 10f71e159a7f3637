#include "session/linking.h"

#include "ops/bind.h"
#include "serialize/executable_file.h"

namespace pliant {

Program load_executable(const ModelSource& source, bool check_weights) {
  return source.naming([&] { return load_program(source.model().content, {.check_weights = check_weights}); });
}

Program link_model(const ModelSource& source, Program program, std::span<const Library> libraries,
                   std::span<const StateNames> states, const std::optional<std::string>& entry) {
  return source.naming([&] {
    Program whole = link(std::move(program), libraries);
    if (!states.empty()) whole.functions[0].states = state_pairs(whole.functions[0], states);
    return entry ? with_entry(std::move(whole), *entry) : std::move(whole);
  });
}

std::shared_ptr<const Executable> bind_model(const ModelSource& source, Program program,
                                             const HostFunctions& functions) {
  const Target target = active_target();
  return source.naming([&] { return make_executable(std::move(program), target, functions); });
}

}  // namespace pliant
