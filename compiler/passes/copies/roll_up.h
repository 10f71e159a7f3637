#pragma once

#include "compiler/passes/copies/copies.h"

namespace pliant {

// The operands of a concat, from `first` on, that are the last member of each step.
struct JoinedSteps {
  Node* concat = nullptr;
  size_t first = 0;
};

// Puts a loop in place of the steps. It changes nothing, and gives false, if the loop would need its own results.
bool roll_up(Module& module, const Patterns& patterns, const Copies& copies, JoinedSteps joined = {});

}  // namespace pliant
