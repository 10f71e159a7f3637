#include "frontends/torch/script/inputs.h"

#include <algorithm>

#include "frontends/parameters.h"
#include "frontends/torch/files/element_types.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/objects/ports.h"

namespace pliant::torch_import {
namespace {

constexpr size_t kLongestName = 1024;  // Names grow with nesting, which a tuple that holds itself has no end to.
constexpr size_t kMostInputs = 1 << 16;

// A parameter's type, down to its ports.
struct Input {
  std::optional<size_t> port;
  std::vector<Input> items;  // Of a tuple.
  std::string tuple_type;
  bool is_optional = false;
  size_t weight = 1;  // With all its items.
};

void limit_inputs(bool is_within) {
  if (!is_within) throw Error(ErrorCode::limit, "the inputs are past the limit of {}", kMostInputs);
}

std::optional<DType> number_type(const Expression& type) {
  if (type.is_name("int")) return DType::i64;
  if (type.is_name("bool")) return DType::boolean;
  return type.is_name("float") || type.is_name("number") ? std::optional(DType::f64) : std::nullopt;
}

Input declare(const Code& code, const std::string& name, const Expression& type, bool is_optional,
              std::vector<Port>& ports) {
  limit_inputs(name.size() <= kLongestName && ports.size() <= kMostInputs);
  const bool is_generic = type.kind == Expression::Kind::subscript && type.parts.size() > 1;
  const std::string head = (is_generic ? type.parts[0] : type).dotted_name();
  if (is_generic && head == "Optional") {
    Input content = declare(code, name, type.parts[1], true, ports);
    content.is_optional = true;
    return content;
  }
  const ClassDefinition* named_tuple = code.find_class(head);
  if ((is_generic && head == "Tuple") || (named_tuple && named_tuple->base == "NamedTuple")) {
    Input tuple{.tuple_type = named_tuple ? head : ""};
    const auto add = [&](const Expression& item) {
      tuple.items.push_back(declare(code, fmt::format("{}.{}", name, tuple.items.size()), item, is_optional, ports));
      tuple.weight += tuple.items.back().weight;
      limit_inputs(tuple.weight <= kMostInputs);
    };
    if (named_tuple)
      for (const Parameter& field : named_tuple->fields) add(field.type.value_or(Expression{.text = "Tensor"}));
    else
      std::for_each(type.parts.begin() + 1, type.parts.end(), add);
    return tuple;
  }
  const bool is_list = is_generic && head == "List";
  const Expression& element = is_list ? type.parts[1] : type;
  Port port{.name = name, .is_optional = is_optional};
  if (const std::optional<DType> dtype = number_type(element))
    port.dtype = *dtype, port.shape.emplace(is_list ? 1 : 0);
  else if (element.is_name("Tensor"))
    port.is_sequence = is_list;
  else
    throw Error(ErrorCode::unsupported,
                "input {:?} is a {}; inputs may be tensors, numbers, and lists, tuples and optionals of them", name,
                head);
  ports.push_back(std::move(port));
  return {.port = ports.size() - 1};
}

// One for each parameter but the first. A string with a default is that default, and has none.
std::vector<std::optional<Input>> declare_all(const Code& code, const FunctionDefinition& forward,
                                              std::vector<Port>& ports) {
  std::vector<std::optional<Input>> inputs;
  for (size_t i = 1; i < forward.parameters.size(); ++i) {
    const auto& [name, declared, default_value] = forward.parameters[i];
    const Expression type = declared.value_or(Expression{.text = "Tensor"});
    std::optional<Input>& input = inputs.emplace_back();
    if (default_value && type.is_name("str")) continue;
    const bool is_number = number_type(type).has_value();
    input = declare(code, name, type, default_value && !is_number, ports);
    if (default_value && is_number) ports.back().default_value = 0;
    if (default_value && !is_number) input->is_optional = true;
  }
  return inputs;
}

class ArgumentMaker {
 public:
  ArgumentMaker(Context& context, const std::vector<Port>& ports, const Values& parameters,
                const ImportOptions& options)
      : context_(context), b_(context.b), ports_(ports), parameters_(parameters), options_(options) {}

  Object make(const Input& input, const Object& when_absent) {
    if (!input.is_optional) return content(input);
    const Dim present = is_present(input);
    if (const Port* unshaped = lacks_shape(input)) {
      b_.require(
          negate(present),
          fmt::format("input {:?} was left out when the model was compiled; give its shape to use it", unshaped->name));
      return when_absent;
    }
    return branch(context_, present, [&] { return content(input); }, [&] { return when_absent; });
  }

 private:
  Dim is_present(const Input& input) {
    Dim present = input.port ? b_.present(parameters_[*input.port]) : 0;
    for (const Input& item : input.items) present = either(present, is_present(item));
    return present;
  }

  const Port* lacks_shape(const Input& input) const {
    for (const Input& item : input.items)
      if (const Port* port = item.is_optional ? nullptr : lacks_shape(item)) return port;
    const Port* port = input.port ? &ports_[*input.port] : nullptr;
    return port && !port->shape && !options_.shapes.contains(port->name) ? port : nullptr;
  }

  Object content(const Input& input) {
    if (!input.port) {
      Objects items;
      for (const Input& item : input.items) items.push_back(make(item, None{}));
      return Tuple(std::move(items), input.tuple_type);
    }
    const Port& port = ports_[*input.port];
    if (lacks_shape(input))
      throw Error(ErrorCode::unknown_rank,
                  "input {:?} declares no rank; give the shape of its items when you compile the model", port.name);
    Value value = parameters_[*input.port];
    if (port.is_optional) b_.require(b_.present(value), fmt::format("input {:?} is missing", port.name));
    if (port.is_optional) value = b_.unwrap(value);
    if (port.shape) return list_of_elements(context_, value);
    return port.is_sequence ? list_of_tensors(context_, value) : input_tensor(context_, port.name, value);
  }

  Context& context_;
  Builder& b_;
  const std::vector<Port>& ports_;
  const Values& parameters_;
  const ImportOptions& options_;
};

}  // namespace

std::vector<Port> script_ports(const Code& code, const FunctionDefinition& forward) {
  std::vector<Port> ports;
  declare_all(code, forward, ports);
  return ports;
}

Objects script_arguments(Context& context, Interpreter& interpreter, const Code& code,
                         const FunctionDefinition& forward, const ImportOptions& options, IrFunction& function) {
  std::vector<Port> ports;
  const std::vector<std::optional<Input>> inputs = declare_all(code, forward, ports);
  for (const auto& [name, given] : options.shapes)
    if (Port& port = ports[find_input(ports, name)]; given.dtype && !port.shape)
      port.dtype = dtype_of_code(code_of(*given.dtype));
  add_parameters(context.b.module(), function, ports, options);

  ArgumentMaker maker(context, ports, function.body->parameters, options);
  Objects arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Expression>& given = forward.parameters[i + 1].default_value;
    const std::optional<Input>& input = inputs[i];
    const Object default_value = given ? interpreter.evaluate(*given) : Object();
    arguments.push_back(input ? maker.make(*input, default_value) : default_value);
    if (input && input->port && ports[*input->port].default_value)
      set_default(context, function, *input->port, default_value);
  }
  return arguments;
}

}  // namespace pliant::torch_import
