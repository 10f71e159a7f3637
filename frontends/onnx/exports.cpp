// Compiling a model's functions on their own.
#include <fmt/ranges.h>

#include <algorithm>

#include "frontends/onnx/graph_builder.h"
#include "frontends/parameters.h"

namespace pliant::onnx_import {

// An ONNX function has no signature, so each input's type is the one in its value_info, or else in its first call.
std::vector<Port> GraphBuilder::export_inputs(const onnx::FunctionProto& function, const Frame& frame) const {
  const std::vector<std::string> names(function.input().begin(), function.input().end());
  Values passed;
  if (const auto call = first_arguments_.find(&function); call != first_arguments_.end())
    passed.assign(call->second.begin(), std::ranges::find(call->second, Value()));
  std::vector<Port> ports = ports_for(names, passed);
  ports.resize(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<Port> declared = declared_.find(names[i], frame);
    if (declared && (declared->shape || declared->is_sequence || i >= passed.size())) {
      ports[i] = *declared;
    } else if (i >= passed.size()) {
      throw Error(ErrorCode::model, "no call gives the type of input {:?}: declare it in the function's value_info",
                  names[i]);
    }
    ports[i].name = names[i];
    if (!ports[i].shape && !ports[i].is_sequence && !ports[i].is_optional)
      throw Error(ErrorCode::model, "input {:?} has no known rank: declare it in the function's value_info", names[i]);
  }
  return ports;
}

void GraphBuilder::export_function(Module& module, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& function : model_.functions()) names.push_back(qualified_name(function.domain(), function.name()));
  const std::vector<size_t> found = find_names(name, std::vector<std::string_view>(names.begin(), names.end()));
  if (found.size() != 1)
    throw Error(ErrorCode::usage, "expected the name of one function to export, found {:?}; the model has {}", name,
                names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  const onnx::FunctionProto& proto = model_.functions(static_cast<int>(found[0]));
  const std::string& link_name = names[found[0]];
  const std::string own_name = "export." + link_name;
  if (std::ranges::count(module.functions, own_name, &IrFunction::name) != 0) return;

  const Frame frame{.opsets = read_opsets(proto.opset_import(), read_opsets(model_.opset_import())),
                    .caller = fmt::format("function {:?}: ", link_name)};
  try {
    if (proto.attribute_size() > 0)
      throw Error(ErrorCode::unsupported, "the attribute {} has no default, so only a call can give it a value",
                  proto.attribute(0));
    IrFunction& function = module.functions.emplace_back(IrFunction{
        .name = own_name,
        .body = module.new_region(),
        .output_names = {proto.output().begin(), proto.output().end()},
        .link_name = link_name,
    });
    declared_.add(proto.value_info(), frame);
    add_parameters(module, function, export_inputs(proto, frame), {});
    Builder builder(module, *function.body);
    builder_ = &builder;
    onnx::NodeProto caller;
    *caller.mutable_output() = proto.output();
    function.body->yields = call(proto, function.body->parameters, frame, caller);
    builder_ = nullptr;
  } catch (const Error& error) {
    throw error.within(fmt::format("function {:?}", link_name));
  }
}

}  // namespace pliant::onnx_import
