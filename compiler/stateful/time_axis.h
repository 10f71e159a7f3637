#pragma once

#include "compiler/ir/ir.h"

namespace pliant::stateful {

// The size of an input that is time: the one that the model's loops run over or, without such loops, the one along
// which it relates elements to their neighbours. Throws an unsupported error unless there is exactly one.
const Atom* find_time(Module& module);

}  // namespace pliant::stateful
