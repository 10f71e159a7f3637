#pragma once

#include "compiler/builder/builder.h"
#include "compiler/passes/replacements.h"

namespace pliant {

// Calls `edit` for each node, after those in its regions. What it builds goes before the node, and the replacements
// that it adds hold from there on. The node itself stays, for remove_dead_code.
using Edit = std::function<void(Node& node, Builder& b, Replacements& replacements)>;
void edit_nodes(Module& module, const Edit& edit);

// Appends a map with the elements of `x` to `region`, even where the builder would make a view.
Value append_copy(Builder& b, Region& region, Value x);

// Gives a loop one more carried value, and returns the body's parameter for it. A null `next` passes it on unchanged.
Value add_carried(Module& module, Node& loop, Value first, Value next = {});

// Which of its node's results the value is.
size_t result_number(Value value);

// Whether all that `node` needs is defined outside `region`, but for what `is_excused` accepts.
bool needs_nothing_from(const Module& module, const Region& region, const Node& node,
                        const std::function<bool(Value)>& is_excused);

}  // namespace pliant
