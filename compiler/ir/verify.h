#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Throws a model error, which names the node's source, unless the module keeps the rules of compiler/ir/ir.h.
void verify(const Module& module);

// The same, but the error begins with what `place` says of the node, or of the region if no node is at fault.
using PlaceNamer = std::function<std::string(const Region& region, const Node* node)>;
void verify(const Module& module, const PlaceNamer& place);

}  // namespace pliant
