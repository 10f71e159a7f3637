#include "frontends/onnx/import.h"
#include "frontends/onnx/import_calls.h"
#include "frontends/onnx/model_proto.h"
#include "frontends/onnx/ports.h"
#include "frontends/onnx/weights.h"
#include "vm/core/error.h"

namespace pliant {

Declarations onnx_declarations(const SourceModel& source) {
  using namespace onnx_import;
  const onnx::ModelProto model = load_model_proto(source);
  const std::set<std::string> locations = external_locations(model);
  Declarations declared{.inputs = input_ports(model),
                        .written_inputs = input_ports(model, SizeNames::as_written),
                        .external_locations = {locations.begin(), locations.end()},
                        .about = {{"producer_name", model.producer_name()},
                                  {"domain", model.domain()},
                                  {"description", model.doc_string()},
                                  {"graph_name", model.graph().name()},
                                  {"graph_description", model.graph().doc_string()}}};
  if (model.has_model_version()) declared.about["version"] = std::to_string(model.model_version());
  for (const auto& entry : model.metadata_props()) declared.metadata[entry.key()] = entry.value();
  for (const auto& function : model.functions())
    declared.functions.push_back(qualified_name(function.domain(), function.name()));
  for (const auto& output : model.graph().output()) {
    Port& port = declared.outputs.emplace_back();
    try {
      port = port_from_proto(output.type(), SizeNames::as_written);
    } catch (const Error&) {
      // Compiling does not need the type of an output, so a model may lack it.
      declared.untyped_outputs.push_back(output.name());
    }
    port.name = output.name();
  }
  return declared;
}

}  // namespace pliant
