#include "session/linking.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "ops/bind.h"
#include "serialize/executable_file.h"

namespace pliant {
namespace {

// Gives one notice in a process, if a program that was compiled for another architecture is to run here.
void notice_foreign_code(const ModelSource& source, const Program& program, std::span<const Library> libraries,
                         Target cpu) {
  static constinit std::atomic<bool> has_noticed = false;
  if (!lacks_code_for(program, cpu) || has_noticed.exchange(true)) return;
  const auto library =
      std::ranges::find_if(libraries, [&](const Library& each) { return lacks_code_for(each.program, cpu); });
  const bool is_library = library != libraries.end();
  const std::string notice = fmt::format(
      "pliant: {}{:?} has no machine code for {}, so it runs 2 to 30 times slower, or more for loops of small "
      "steps. `pliant compile FILE -o FILE --target {}` adds the code.\n",
      is_library ? "the linked model " : "", is_library ? library->name : source.name().string(), cpu.architecture,
      cpu.architecture);
  std::fputs(notice.c_str(), stderr);
}

}  // namespace

bool lacks_code_for(const Program& program, Target cpu) {
  return code_target(cpu) != kPortable && std::ranges::any_of(program.kernels, [&](const Kernel& kernel) {
           return !kernel.code.empty() &&
                  std::ranges::none_of(kernel.code, [&](const MachineCode& code) { return cpu.runs(code.target); });
         });
}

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
                                             std::span<const Library> libraries, const HostFunctions& functions) {
  const Target target = active_target();
  notice_foreign_code(source, program, libraries, target);
  return source.naming([&] { return make_executable(std::move(program), target, functions); });
}

}  // namespace pliant
