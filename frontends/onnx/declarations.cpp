#include "frontends/onnx/declarations.h"

#include "frontends/onnx/import_calls.h"
#include "frontends/onnx/model_proto.h"
#include "frontends/onnx/ports.h"
#include "frontends/onnx/weights.h"
#include "serialize/shared_copy.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

using namespace onnx_import;

OnnxDeclarations declarations_of(const onnx::ModelProto& model) {
  OnnxDeclarations declared{.producer_name = model.producer_name(),
                            .domain = model.domain(),
                            .description = model.doc_string(),
                            .graph_name = model.graph().name(),
                            .graph_description = model.graph().doc_string(),
                            .inputs = input_ports(model),
                            .written_inputs = input_ports(model, SizeNames::as_written),
                            .external_locations = external_locations(model)};
  if (model.has_model_version()) declared.version = model.model_version();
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

}  // namespace

OnnxDeclarations read_onnx_declarations(const SourceModel& source) {
  try {
    return declarations_of(load_model_proto(source));
  } catch (const Error& error) {
    throw error.within(source.path.string());
  }
}

SharedBytes copy_external_data(const std::filesystem::path& model, const std::string& location) {
  try {
    return shared_copy(ExternalData(model).open(location));
  } catch (const Error& error) {
    throw error.within(model.string());
  }
}

}  // namespace pliant
