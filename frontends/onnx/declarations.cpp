#include "frontends/onnx/declarations.h"

#include "frontends/onnx/model_proto.h"
#include "frontends/onnx/ports.h"
#include "vm/error.h"

namespace pliant {
namespace {

using namespace onnx_import;

OnnxDeclarations declarations_of(const onnx::ModelProto& model) {
  OnnxDeclarations declared{.producer_name = model.producer_name(),
                            .domain = model.domain(),
                            .description = model.doc_string(),
                            .graph_name = model.graph().name(),
                            .graph_description = model.graph().doc_string(),
                            .inputs = input_ports(model)};
  if (model.has_model_version()) declared.version = model.model_version();
  for (const auto& entry : model.metadata_props()) declared.metadata[entry.key()] = entry.value();
  for (const auto& output : model.graph().output()) {
    Port& port = declared.outputs.emplace_back();
    try {
      port = port_from_proto(output.type());
    } catch (const Error&) {
      // Compiling does not need the type of an output, so a model may lack it.
      declared.untyped_outputs.push_back(output.name());
    }
    port.name = output.name();
  }
  return declared;
}

}  // namespace

OnnxDeclarations read_onnx_declarations(const std::filesystem::path& path) {
  try {
    return declarations_of(load_model_proto(path));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace pliant
