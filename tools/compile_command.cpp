#include "embed/compiler/driver.h"
#include "session/weights_report.h"
#include "tools/call.h"
#include "tools/model_arguments.h"

namespace pliant::tools {
namespace {

void print_weights_report(const CallArguments& arguments) {
  if (!arguments.model.weights)
    throw Error(ErrorCode::usage, "-i and --dim give a sample for the report on --weights, which is missing");
  SessionOptions options = session_options(arguments.model);
  options.weights.is_switchable = true;
  const Call call = prepare_call(arguments, std::move(options));
  WeightsReport report;
  report.add(*call.runner, call.inputs, call.limits);
  fmt::print("{}\n", report.text());
}

}  // namespace

void compile_command(const CallArguments& arguments, const std::string& output) {
  const ModelArguments& model = arguments.model;
  targets_to_ship(model.targets);  // Refuses a wrong name before the report takes its time.
  if (!arguments.inputs.empty() || !arguments.dims.empty()) print_weights_report(arguments);
  const Program program = compile_to_file(ModelSource(model.path), session_options(model), linked_compiler(), output);
  for (const Import& import : program.imports)
    if (!import.function) fmt::print("left to bind at load: {}\n", describe_import(import));
}

}  // namespace pliant::tools
