#include "frontends/torch/script/script.h"

#include <algorithm>

#include "frontends/torch/objects/input_writes.h"
#include "frontends/torch/objects/ports.h"
#include "frontends/torch/script/inputs.h"
#include "frontends/torch/script/state.h"

namespace pliant::torch_import {
namespace {

// A recurrent layer has overloads, and its first is for a tensor.
std::string_view entry_of(const Code& code, const std::string& type) {
  return code.find_method(type, "forward") ? "forward" : "forward__0";
}

const FunctionDefinition& forward_of(const Code& code, const Pickle& state) {
  const std::string& type = state.root().as(Pickled::Kind::instance).text;
  const ScriptFunction forward = code.find_method(type, entry_of(code, type));
  if (!forward) throw Error(ErrorCode::model, "{} has no `forward` method", type);
  for (const Parameter& field : code.find_class(type)->fields)
    if (field.name == "__forward_hooks__" || field.name == "__forward_pre_hooks__")
      throw Error(ErrorCode::unsupported, "hooks on the outermost module are not supported; wrap it in another");
  return *forward.definition;
}

// Tracing saves a Python number as a tensor.
Objects load_constants(Context& context, Archive& archive, const Code& code) {
  const Pickle pickle(archive.description("constants.pkl"));
  Objects constants =
      *load_state(context, archive, code, pickle.root(), "constants/").as<Tuple>("a tuple of constants").items;
  for (Object& constant : constants)
    if (auto* tensor = std::get_if<TensorRef>(&constant))
      tensor->is_number =
          context.shape(*tensor).empty() && (tensor->dtype == DType::i64 || tensor->dtype == DType::f64);
  return constants;
}

}  // namespace

void import_script(Archive& archive, const ImportOptions& options, Context& context, IrFunction& function) {
  const Code code(archive);
  const Pickle state(archive.description("data.pkl"));
  const FunctionDefinition& forward = forward_of(code, state);
  const Instance self = load_state(context, archive, code, state.root(), "data/").as<Instance>("a module");
  Interpreter interpreter(context, code, load_constants(context, archive, code));
  context.heap.freeze();
  const Objects arguments = script_arguments(context, interpreter, code, forward, options, function);
  InputWrites writes(context);
  for (size_t i = 0; i < arguments.size(); ++i) writes.watch(forward.parameters[i + 1].name, arguments[i]);
  try {
    const Object result = interpreter.call_method(self, entry_of(code, self.type), {arguments});
    add_outputs(context, function, "output", result);
    writes.refuse_lost(result);
  } catch (const Error& error) {
    const auto untyped = std::ranges::find_if(options.shapes, [](const auto& shape) { return !shape.second.dtype; });
    const bool may_be_of_type = std::string_view(error.what()).find("f32") != std::string_view::npos;
    if (untyped == options.shapes.end() || !may_be_of_type) throw;
    throw Error(error.code(), "{}\n  a shape without a type means f32; give that of input {:?} a type, such as i64",
                error.what(), untyped->first);
  }
}

std::vector<Port> script_inputs(const Archive& archive) {
  const Code code(archive);
  return script_ports(code, forward_of(code, Pickle(archive.description("data.pkl"))));
}

}  // namespace pliant::torch_import
