#include "vm/platform/target.h"

#include <cstdlib>
#include <iterator>

#include "vm/core/error.h"
#include "vm/core/made_once.h"
#include "vm/platform/x64_features.h"

namespace pliant {
namespace {

// The portable target, and then the shipped ones.
constexpr Target kNamedTargets[] = {kPortable, x64::kAvx2, x64::kAvx512};
constexpr std::string_view kTargetNames[std::size(kNamedTargets)] = {"portable", "avx2", "avx512"};

Target lowered_by_environment() {
  const char* name = std::getenv("PLIANT_ISA");
  if (name == nullptr || *name == '\0') return host_target();
  for (const Target limit : kNamedTargets) {
    if (format_as(limit) == name) return common_target(host_target(), limit);
  }
  throw Error(ErrorCode::usage, "PLIANT_ISA must be portable, avx2 or avx512, not \"{}\"", name);
}

size_t best_named_target(Target cpu) {
  size_t best = std::size(kNamedTargets) - 1;
  while (!cpu.runs(kNamedTargets[best])) --best;
  return best;
}

}  // namespace

Target host_target() { return made_once<x64::detect>(); }

Target active_target() { return made_once<lowered_by_environment>(); }

std::span<const Target> shipped_targets() { return std::span(kNamedTargets).subspan(1); }

Target code_target(Target cpu) { return kNamedTargets[best_named_target(cpu)]; }

std::string_view format_as(Target target) { return kTargetNames[best_named_target(target)]; }

}  // namespace pliant
