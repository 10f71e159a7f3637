#include "compiler/stateful/model_ports.h"

#include <algorithm>
#include <cstring>

namespace pliant {
namespace {

std::string unused_name(const IrFunction& model, std::string name) {
  while (std::ranges::count(model.input_names, name) + std::ranges::count(model.output_names, name) > 0) name += '_';
  return name;
}

}  // namespace

const Node* find_call_of_model(const Module& module) {
  const Node* found = nullptr;
  for (const IrFunction& function : module.functions)
    for_each_node(*function.body, [&](const Node& node) {
      if (node.op == Op::call && node.text == module.functions.front().name) found = &node;
    });
  return found;
}

Value add_input(Module& module, std::string name, const Type& type) {
  IrFunction& model = module.functions.front();
  model.input_names.push_back(unused_name(model, std::move(name)));
  return module.add_parameter(*model.body, type);
}

Value add_input_that_is_zero(Module& module, std::string name, DType dtype) {
  IrFunction& model = module.functions.front();
  const Tensor& zero = model.defaults[model.input_names.size()] = Tensor::allocate(dtype, {});
  std::memset(zero.data(), 0, zero.byte_size());
  return add_input(module, std::move(name), Type::tensor(dtype, {}));
}

void add_output(Module& module, std::string name, Value value) {
  IrFunction& model = module.functions.front();
  model.output_names.push_back(unused_name(model, std::move(name)));
  model.body->yields.push_back(value);
}

}  // namespace pliant
