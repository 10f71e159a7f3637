#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "vm/program/program.h"

namespace pliant {

// Code of the host program that serves an import. It gets one argument for each of `import.inputs`, to read until it
// returns, and gives one result for each of `import.outputs`, which is then checked against that port. An exception
// becomes the run's error. It is called by the thread that runs the model, so perhaps by several at once.
using HostFunction = std::function<std::vector<Datum>(const Import& import, std::span<const Datum> arguments)>;
using HostFunctions = std::map<std::string, HostFunction>;

// For each import, the function that serves it; an empty one where the import is linked already. Throws one error
// that names every import that nothing serves.
std::vector<HostFunction> bind_imports(const Program& program, const HostFunctions& functions);

}  // namespace pliant
