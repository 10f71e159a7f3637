#include "embed/c/boundary.h"
#include "embed/c/run.h"
#include "embed/c/value.h"

using namespace pliant;
using namespace pliant::c;

void c::read_values(const RunArguments<pliant_value*>& given, std::span<const Port> ports, std::vector<Datum>& inputs) {
  for (size_t i = 0; i < given.input_count; ++i) {
    // NULL is what a failed call leaves behind, so it must not quietly stand for the default.
    if (!given.inputs[i])
      throw Error(ErrorCode::usage, "input {:?} must not be NULL: pliant_value_create_none makes a value for no input",
                  ports[i].name);
    inputs.push_back(read_value(*given.inputs[i]));
  }
}

void c::give_values(std::span<const Datum> results, pliant_value** outputs) {
  std::vector<std::unique_ptr<pliant_value>> values;
  values.reserve(results.size());
  for (const Datum& result : results) values.push_back(std::make_unique<pliant_value>(value_of(result)));
  for (size_t i = 0; i < values.size(); ++i) outputs[i] = values[i].release();
}

void c::run_values(pliant_context& context, Stream* stream, const RunArguments<pliant_value*>& given) {
  const Run run(context, stream, given);
  read_values(given, run.inputs(), run.workspace().inputs);
  give_values(run.execute(), given.outputs);
}

pliant_status pliant_run_values(pliant_context* context, const pliant_value* const* inputs, size_t input_count,
                                pliant_value** outputs, size_t output_count) {
  return guarded(
      [&] { run_values(*required(context, "context"), nullptr, {inputs, input_count, outputs, output_count}); });
}
