#pragma once

#include <functional>
#include <span>
#include <string>

#include "compiler/builder/builder.h"
#include "compiler/ir/ports.h"

// Functions and imports, from signatures. Sizes of one name are equal. A name that only outputs have, or none, is a
// size that the call finds out. Builder::call calls either kind.
namespace pliant {

// A function that can be called at once, also from its own body. The module's first is the model. To export another,
// set its link_name.
IrFunction& declare_function(Module& module, std::string name, std::span<const Port> inputs,
                             std::span<const Port> outputs);

using FunctionBody = std::function<Values(Builder& b, const Values& inputs)>;
// Builds the body of a declared function, and checks its results against the declared outputs.
void define_function(Module& module, IrFunction& function, const FunctionBody& body);

// A function that a library or the host will provide under `name`.
IrFunction& declare_import(Module& module, std::string_view name, std::span<const Port> inputs,
                           std::span<const Port> outputs);

}  // namespace pliant
