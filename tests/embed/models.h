#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string>

// Executables as bytes, from bytecode written by hand. This names nothing of the runtime, whose names pliant.hpp has
// too.
namespace example {

inline constexpr DLDataType kString{kDLOpaqueHandle, 64, 1};

// (x: f32[n], step: f32[1] = 10) -> (sum = x + step, before = x)
std::string add_step();
// With the same signature.
std::string endless();
std::string unverifiable();
// (x) -> (y = x), at any rank.
std::string identity(DLDataType dtype, bool is_optional = false);
// (list: sequence, x) -> (longer = list with x at its end, before = list)
std::string append(DLDataType dtype);
// (x: f32[n]) -> (y = example.Change(x))
std::string calls_host();
// (x: optional, label: string) -> (y: optional = example.Relay(x) with the attribute label)
std::string relay(DLDataType dtype, bool is_sequence);

}  // namespace example
