#pragma once

#include "frontends/torch/files/stored_tensor.h"
#include "frontends/torch/objects/context.h"

// Between Python's values and the inputs and outputs of a model.
namespace pliant::torch_import {

// With `outer`, its elements go to that builder's region, which is around the context's.
TensorRef weight_tensor(Context& context, const StoredTensor& stored, Builder* outer = nullptr);
Object input_tensor(Context& context, const std::string& name, Value parameter);
Object list_of_tensors(Context& context, Value sequence);
void set_default(Context& context, IrFunction& function, size_t input, const Object& number);

// Makes `result` the output `name` of `function`. Tuples and dicts become several outputs: "name.0", "name.key".
void add_outputs(Context& context, IrFunction& function, const std::string& name, const Object& result);

}  // namespace pliant::torch_import
