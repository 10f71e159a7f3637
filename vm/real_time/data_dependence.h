#pragma once

#include "vm/real_time/obstacles.h"

namespace pliant {

// Refuses a program in which data decides how much memory an instruction takes, or whether it is reached. Data is the
// elements of the inputs and all that is computed from them, except for an input of one integer or bool, which is a
// setting, and for integer state that follows from sizes alone. `functions` are those that the model can reach.
void check_data_dependence(const Program& program, std::span<const uint32_t> functions,
                           std::span<const StatePair> pairs, std::span<const KernelHabits> habits);

std::string_view name_of_site(const Program& program, uint32_t site);

}  // namespace pliant
