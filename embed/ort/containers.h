#pragma once

#include "embed/ort/value.h"

// Sequences and maps, and how values become a run's inputs and outputs.
namespace pliant::ort {

// Whatever else is wrong with the value is for the run to report.
Datum to_input(const Port& port, const OrtValue& value);
OrtValue from_output(const Port& port, const Datum& output);

void add_container_entries(OrtApi& api);

}  // namespace pliant::ort
