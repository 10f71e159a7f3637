#include "frontends/torch/export/export.h"

#include "frontends/parameters.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/export/constraints.h"
#include "frontends/torch/export/graph.h"
#include "frontends/torch/objects/input_writes.h"
#include "frontends/torch/objects/ports.h"

namespace pliant::torch_import {
namespace {

using InputKind = ProgramInput::Kind;

// A number or a None that the model was exported for stays an input, so that a call with another is refused.
std::optional<Port> port_for(const ProgramInput& input) {
  const Object& constant = input.constant;
  if (input.kind == InputKind::weight || constant.is<Text, Unusable>()) return std::nullopt;
  Port port{.name = input.name,
            .dtype = input.kind == InputKind::integer ? DType::i64 : input.type.dtype,
            .shape = std::vector<Extent>()};
  if (input.kind == InputKind::tensor)
    for (const Expression& size : input.sizes)
      port.shape->push_back(size.kind == Expression::Kind::integer ? Extent{size.integer}
                                                                   : Extent{.name = symbol_in(size)});
  if (input.type.is_complex) port.shape->push_back({2});
  if (constant.is_number()) port.dtype = constant.number().type(), port.default_value = 0;
  port.is_optional = input.kind == InputKind::constant && constant.is<None>();
  return port;
}

std::vector<Port> ports_of(const ExportedProgram& program) {
  std::vector<Port> ports;
  for (const ProgramInput& input : program.inputs)
    if (std::optional<Port> port = port_for(input)) ports.push_back(*std::move(port));
  return ports;
}

Object user_input(Context& context, IrFunction& function, size_t position, const ProgramInput& input) {
  const Object& constant = input.constant;
  const Value parameter = function.body->parameters[position];
  if (input.type.is_complex)
    return call_operator(context, "view_as_complex", {{input_tensor(context, input.name, parameter)}});
  if (input.kind == InputKind::tensor) return input_tensor(context, input.name, parameter);
  if (input.kind == InputKind::integer) return context.item(parameter);
  const std::string message = fmt::format("it was exported for one value of input {:?}; leave it out", input.name);
  if (constant.is<None>()) {
    context.b.require(negate(context.b.present(parameter)), message);
  } else {
    const auto equals = [&](const Object& a, const Object& b) {
      return call_operator(context, "eq", {{a, b}}).integer();
    };
    const Object given = context.item(parameter);
    const bool is_nan = equals(constant, constant) == 0;
    context.b.require(is_nan ? negate(equals(given, given)) : equals(given, constant), message);
    set_default(context, function, position, constant);
  }
  return constant;
}

}  // namespace

void import_export(Archive& archive, const ImportOptions& options, Context& context, IrFunction& function) {
  const ExportedProgram program = read_program(archive);
  if (!program.changed_inputs.empty())
    throw Error(ErrorCode::unsupported, "{}", describe_lost_write(program.changed_inputs[0]));
  check_operators(context, program.graph);
  add_parameters(context.b.module(), function, ports_of(program), options);

  Objects inputs(program.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (program.inputs[i].kind != InputKind::weight) continue;
    StoredTensor stored = program.inputs[i].layout;
    stored.storage = archive.storage(program.inputs[i].name);
    inputs[i] = weight_tensor(context, stored);
  }
  context.heap.freeze();
  InputWrites writes(context);
  for (size_t i = 0, position = 0; i < inputs.size(); ++i) {
    if (!port_for(program.inputs[i])) continue;
    inputs[i] = user_input(context, function, position++, program.inputs[i]);
    writes.watch(program.inputs[i].name, inputs[i]);
  }
  require_constraints(context, program, inputs);

  const Objects outputs = build_graph(context, program.graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (const std::optional<std::string>& name = program.output_names[i])
      add_outputs(context, function, *name, outputs[i]);
  writes.refuse_lost(Tuple(outputs));
}

std::vector<Port> export_inputs(const Archive& archive) { return ports_of(read_program(archive)); }

}  // namespace pliant::torch_import
