#include "frontends/parameters.h"

#include "vm/core/error.h"

namespace pliant {

void add_parameters(Module& module, IrFunction& function, std::vector<Port> inputs, const ImportOptions& options) {
  for (const auto& [name, given] : options.shapes) {
    Port& input = inputs[find_input(inputs, name)];
    if (given.dtype && *given.dtype != input.dtype)
      throw Error(ErrorCode::usage, "the model declares input {:?} as {}, so it cannot be {}", name, input.dtype,
                  *given.dtype);
    if (input.key_dtype) throw Error(ErrorCode::usage, "input {:?} is a map, which has no shape to give", name);
    input.shape = given.is_ranked ? std::optional(given.shape) : std::nullopt;
  }

  SignatureTypes types(module.dims);
  for (const Port& input : inputs) {
    Type type;
    try {
      type = types.input(input);
    } catch (const Error& error) {
      throw error.within(fmt::format("input {:?}", input.name));
    }
    if (type.is_tensor() && !input.shape)
      throw Error(ErrorCode::unknown_rank, "input {:?} declares no rank; give its shape when you compile the model",
                  input.name);
    function.input_names.push_back(input.name);
    module.add_parameter(*function.body, std::move(type));
  }
}

}  // namespace pliant
