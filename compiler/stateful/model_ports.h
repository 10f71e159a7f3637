#pragma once

#include "compiler/ir/ir.h"

// Changes to the model's signature.
namespace pliant {

// A node that calls the model, and so relies on its signature, or null.
const Node* find_call_of_model(const Module& module);

// Both go after the others. A name that is taken gets underscores.
Value add_input(Module& module, std::string name, const Type& type);
Value add_input_that_is_zero(Module& module, std::string name, DType dtype);  // A number, unless it is given.
void add_output(Module& module, std::string name, Value value);

}  // namespace pliant
