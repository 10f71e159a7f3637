#include "embed/c/boundary.h"
#include "embed/c/run.h"
#include "embed/c/value.h"

using namespace pliant;
using namespace pliant::c;

void c::run_values(pliant_context& context, Stream* stream, const RunArguments<pliant_value*>& given) {
  const Run run(context, stream, given);
  for (size_t i = 0; i < given.input_count; ++i) {
    // NULL is what a failed call leaves behind, so it must not quietly stand for the default.
    if (!given.inputs[i])
      throw Error(ErrorCode::usage, "input {:?} must not be NULL: pliant_value_create_none makes a value for no input",
                  run.inputs()[i].name);
    run.workspace().inputs.push_back(read_value(*given.inputs[i]));
  }

  std::vector<std::unique_ptr<pliant_value>> values;
  values.reserve(given.output_count);
  for (const Datum& result : run.execute()) values.push_back(std::make_unique<pliant_value>(value_of(result)));
  for (size_t i = 0; i < values.size(); ++i) given.outputs[i] = values[i].release();
}

pliant_status pliant_run_values(pliant_context* context, const pliant_value* const* inputs, size_t input_count,
                                pliant_value** outputs, size_t output_count) {
  return guarded(
      [&] { run_values(*required(context, "context"), nullptr, {inputs, input_count, outputs, output_count}); });
}
