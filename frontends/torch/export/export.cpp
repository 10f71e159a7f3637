#include "frontends/torch/export/export.h"

#include "frontends/parameters.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/export/constraints.h"
#include "frontends/torch/export/graph.h"
#include "frontends/torch/objects/ports.h"

namespace pliant::torch_import {
namespace {

using Kind = ProgramInput::Kind;

// A number or a None that the model was exported for stays an input, so that a call with another is refused.
std::optional<Port> port_for(const ProgramInput& input, const Object& constant) {
  if (input.kind == Kind::weight || constant.is<Text, Unusable>()) return std::nullopt;
  Port port{.name = input.name,
            .dtype = input.kind == Kind::integer ? DType::i64 : input.dtype,
            .shape = std::vector<Extent>()};
  if (input.kind == Kind::tensor)
    for (const Expression& size : input.sizes)
      port.shape->push_back(size.kind == Expression::Kind::integer ? Extent{size.integer}
                                                                   : Extent{.name = symbol_in(size)});
  if (constant.is_number()) port.dtype = constant.number().type(), port.default_value = 0;
  port.is_optional = input.kind == Kind::constant && constant.is<None>();
  return port;
}

std::vector<Port> ports_of(const ExportedProgram& program) {
  std::vector<Port> ports;
  for (size_t i = 0; i < program.inputs.size(); ++i)
    if (std::optional<Port> port = port_for(program.inputs[i], program.graph.inputs[i].constant))
      ports.push_back(*std::move(port));
  return ports;
}

Object user_input(Context& context, IrFunction& function, size_t position, const ProgramInput& input,
                  const Object& constant) {
  const Value parameter = function.body->parameters[position];
  if (input.kind == Kind::tensor) return input_tensor(context, input.name, parameter);
  if (input.kind == Kind::integer) return context.item(parameter);
  const std::string message =
      fmt::format("the model was exported for one value of input {:?}; leave it out", input.name);
  if (constant.is<None>()) {
    context.b.require(negate(context.b.present(parameter)), message);
  } else {
    context.b.require(call_operator(context, "eq", {{context.item(parameter), constant}}).integer(), message);
    set_default(context, function, position, constant);
  }
  return constant;
}

}  // namespace

void import_export(Archive& archive, const ImportOptions& options, Context& context, IrFunction& function) {
  const ExportedProgram program = read_program(archive);
  check_operators(context, program.graph);
  add_parameters(context.b.module(), function, ports_of(program), options);

  Objects inputs(program.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (program.inputs[i].kind != Kind::weight) continue;
    StoredTensor stored = program.inputs[i].layout;
    stored.storage = archive.storage(program.inputs[i].name);
    inputs[i] = context.tensor(to_constant(context.b, stored));
  }
  context.heap.freeze();
  for (size_t i = 0, position = 0; i < inputs.size(); ++i)
    if (const Object& constant = program.graph.inputs[i].constant; port_for(program.inputs[i], constant))
      inputs[i] = user_input(context, function, position++, program.inputs[i], constant);
  require_constraints(context, program, inputs);

  const Objects outputs = build_graph(context, program.graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (const std::optional<std::string>& name = program.output_names[i])
      add_outputs(context, function, *name, outputs[i]);
}

std::vector<Port> export_inputs(const Archive& archive) { return ports_of(read_program(archive)); }

}  // namespace pliant::torch_import
