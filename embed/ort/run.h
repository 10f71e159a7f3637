#pragma once

#include "embed/ort/open_model.h"
#include "embed/ort/value.h"

namespace pliant::ort {

struct WantedOutput {
  size_t position;
  std::optional<Tensor> place;  // The caller's, which must have the output's type and shape.
};

// The tensor that an output is to be written to, if `value` is one.
std::optional<Tensor> place_in(const OrtValue* value);

// `inputs` go by position. Gives a value for each wanted output, and writes to no place unless all of them fit.
std::vector<OrtValue> run_model(OpenModel& model, std::span<const Datum> inputs, std::span<const WantedOutput> wanted,
                                const OrtRunOptions* options);

void add_run_entries(OrtApi& api);

}  // namespace pliant::ort
