#pragma once

#include <span>
#include <string>
#include <vector>

#include "vm/program/program.h"

namespace pliant {

// The output `output` of one call is the input `input` of the next.
struct StateNames {
  std::string output;
  std::string input;
};

// The pairs that `model` records, followed by those of `named` that it does not. Throws a usage error if a name is
// unknown, if an input would have two outputs, or if an output can never fit its input.
std::vector<StatePair> state_pairs(const Function& model, std::span<const StateNames> named);

}  // namespace pliant
