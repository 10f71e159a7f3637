#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pliant {

// Numbers are permanent.
enum class Architecture : uint8_t { portable = 0, x86_64 = 1, aarch64 = 2 };

// What a CPU offers, or what some machine code needs. The default is the portable target, which needs nothing.
struct Target {
  Architecture architecture = Architecture::portable;
  uint64_t features = 0;  // A set of bits, which each architecture names for itself, as in x64_features.h.

  // Whether a CPU with this target can run code that was made for `code`.
  constexpr bool runs(const Target& code) const {
    return code.architecture == Architecture::portable ||
           (code.architecture == architecture && (code.features & ~features) == 0);
  }

  // The order serves sorting. A target comes after all others that it runs, but need not run all that come before it.
  friend constexpr auto operator<=>(const Target&, const Target&) = default;
};

inline constexpr Target kPortable;

// The most that both can run.
constexpr Target common_target(Target a, Target b) {
  return a.architecture == b.architecture ? Target{a.architecture, a.features & b.features} : kPortable;
}

// All that this CPU and its operating system support.
Target host_target();

// host_target(), lowered by the environment variable PLIANT_ISA, which is read once. It names the portable target or
// a shipped one; any other value is a usage error.
Target active_target();

// What an executable that is saved for an architecture has code for, in order.
std::span<const Target> shipped_targets(Architecture architecture = host_target().architecture);
// Those of the architectures that a user has named, or else of this machine's. Any other name is a usage error.
std::vector<Target> targets_to_ship(std::span<const std::string> architectures);

// The best shipped target that `cpu` runs, or else the portable target.
Target code_target(Target cpu);

// The name of code_target(target), as PLIANT_ISA spells it. So it does not tell all targets apart.
std::string_view format_as(Target target);
std::string_view format_as(Architecture architecture);

}  // namespace pliant
