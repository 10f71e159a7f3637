// An executable keeps no graph: only its signature and the messages of its checks.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/explain/explain.h"
#include "compiler/explain/requirements.h"
#include "compiler/explain/wording.h"
#include "vm/program/message_holes.h"
#include "vm/program/opcodes.h"

namespace pliant {
namespace {

Explanation::Described describe_port(const Port& port) {
  Explanation::Described described{.name = port.name, .type = describe_type(port)};
  for (const Extent& extent : port.shape.value_or(std::vector<Extent>()))
    described.sizes.push_back({extent.is_fixed()     ? fmt::to_string(extent.size)
                               : extent.name.empty() ? "?"
                                                     : extent.name});
  return described;
}

void add_checks(const Program& program, const Function& function, std::vector<Explanation::Requirement>& all) {
  size_t skipped_until = &function == program.functions.data() ? 0 : function.code.size();
  for_each_instruction(function.code, [&](size_t position, const Instruction& instruction) {
    for (const auto& [field, words] : instruction.operands)
      if (field == Field::label) skipped_until = std::max<size_t>(skipped_until, words[0]);
    if (instruction.opcode == Opcode::check) {
      const Site& site = program.sites[instruction.operands[1].words[0]];
      all.push_back(
          {.source = site.sources.empty() ? "the model" : program.sources[site.sources[0]],
           .message = fill_holes(site.message, instruction.operands[2].words.size(), [](size_t) { return "?"; }),
           .is_conditional = position < skipped_until});
    }
  });
}

}  // namespace

Explanation::Stream explain_stream(const Function& model) {
  Explanation::Stream stream;
  for (const StatePair& pair : model.states) {
    Port input = model.inputs[pair.input];
    input.is_optional = false;
    stream.state.push_back({input.name, describe_type(input), "the last call's " + model.outputs[pair.output].name});
  }
  if (!model.timing) return stream;
  const auto add_axes = [&](const std::vector<Port>& ports, const std::vector<int32_t>& axes) {
    for (size_t i = 0; i < std::min(ports.size(), axes.size()); ++i)
      if (axes[i] >= 0) stream.time.push_back({ports[i].name, axes[i]});
  };
  add_axes(model.inputs, model.timing->input_axes);
  add_axes(model.outputs, model.timing->output_axes);
  stream.delay = model.timing->delay;
  return stream;
}

Explanation explain(const Program& program, const std::optional<std::string>& value) {
  const Function& model = program.functions.front();
  Explanation result{.stream = explain_stream(model)};
  std::vector<std::string> names;
  for (const Port& input : model.inputs) result.inputs.push_back({.name = input.name, .type = describe_type(input)});
  for (const std::vector<Port>* ports : {&model.outputs, &model.inputs})
    for (const Port& port : *ports)
      if (value ? names.emplace_back(port.name) == *value && result.values.empty() : ports == &model.outputs)
        result.values.push_back(describe_port(port));
  if (value && result.values.empty())
    refuse_value(*value, names, "input or output, which is all that an executable names,");
  if (value) return result;
  result.loops = explain_loops(program);
  result.requirements = signature_requirements(model.inputs);
  for (const Function& function : program.functions) add_checks(program, function, result.requirements);
  return result;
}

}  // namespace pliant
