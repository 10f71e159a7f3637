#include "vm/platform/target.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "vm/core/error.h"
#include "vm/core/made_once.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"

namespace pliant {
namespace {

// The portable target, and then the shipped ones.
constexpr Target kNamedTargets[] = {kPortable, x64::kAvx2, x64::kAvx512, aarch64::kNeon};
constexpr std::string_view kTargetNames[std::size(kNamedTargets)] = {"portable", "avx2", "avx512", "neon"};
constexpr std::string_view kArchitectureNames[] = {"portable", "x86-64", "aarch64"};

Target lowered_by_environment() {
  const char* name = std::getenv("PLIANT_ISA");
  if (name == nullptr || *name == '\0') return host_target();
  std::string names(format_as(kPortable));
  if (names == name) return kPortable;
  for (const Target& limit : shipped_targets()) {
    if (format_as(limit) == name) return common_target(host_target(), limit);
    names.append(&limit == &shipped_targets().back() ? " or " : ", ").append(format_as(limit));
  }
  throw Error(ErrorCode::usage, "PLIANT_ISA must be {}, not \"{}\"", names, name);
}

size_t best_named_target(Target cpu) {
  size_t best = std::size(kNamedTargets) - 1;
  while (!cpu.runs(kNamedTargets[best])) --best;
  return best;
}

}  // namespace

#ifdef __x86_64__
Target host_target() { return made_once<x64::detect>(); }
#else
Target host_target() { return made_once<aarch64::detect>(); }
#endif

Target active_target() { return made_once<lowered_by_environment>(); }

std::span<const Target> shipped_targets(Architecture architecture) {
  return std::ranges::equal_range(kNamedTargets, architecture, {}, &Target::architecture);
}

Target code_target(Target cpu) { return kNamedTargets[best_named_target(cpu)]; }

std::string_view format_as(Target target) { return kTargetNames[best_named_target(target)]; }

std::string_view format_as(Architecture architecture) { return kArchitectureNames[static_cast<size_t>(architecture)]; }

std::vector<Target> targets_to_ship(std::span<const std::string> architectures) {
  if (architectures.empty()) return {shipped_targets().begin(), shipped_targets().end()};
  std::vector<Target> targets;
  for (const std::string& name : architectures) {
    // The system and the compilers spell them in other ways too.
    const bool is_x64 = name == "x86-64" || name == "x86_64" || name == "amd64";
    if (!is_x64 && name != "aarch64" && name != "arm64")
      throw Error(ErrorCode::usage, "expected the target x86-64 or aarch64, found {:?}", name);
    std::ranges::copy(shipped_targets(is_x64 ? Architecture::x86_64 : Architecture::aarch64),
                      std::back_inserter(targets));
  }
  return targets;
}

}  // namespace pliant
