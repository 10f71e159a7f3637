#pragma once

#include "frontends/torch/script/interpreter.h"

// For inference, nn.TransformerEncoder takes a fast path that drops padded positions and then fills them with zeros.
// That path needs nested tensors, so the plain one is built, and its result is given the same padding.
namespace pliant::torch_import {

// Whether this is the scripted `forward` of an encoder that has the fast path.
bool has_fast_path(Context& context, const Instance& self, const FunctionDefinition& method);
// `arguments` are those of the call, with `self`. `result` is what the plain path gives.
Object with_fast_path_padding(Context& context, Interpreter& interpreter, const Arguments& arguments,
                              const Object& result);

}  // namespace pliant::torch_import
