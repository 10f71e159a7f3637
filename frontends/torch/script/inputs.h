#pragma once

#include "frontends/torch/script/interpreter.h"
#include "session/interface/compile_options.h"

// From the parameters of `forward` to the inputs of a model. A tuple is one input for each item: "state.0", "state.1".
namespace pliant::torch_import {

std::vector<Port> script_ports(const Code& code, const FunctionDefinition& forward);

// Gives `function` those inputs, and gives the arguments of `forward`, without its first.
Objects script_arguments(Context& context, Interpreter& interpreter, const Code& code,
                         const FunctionDefinition& forward, const ImportOptions& options, IrFunction& function);

}  // namespace pliant::torch_import
