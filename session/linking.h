#pragma once

#include "session/source/model_source.h"
#include "vm/link/link.h"
#include "vm/program/state_pairs.h"
#include "vm/run/executable.h"

// The steps from an executable's file to something that runs. They need neither the compiler nor the cache, so they are
// all of the session layer that libpliant holds. Errors name `source`.
namespace pliant {

Program load_executable(const ModelSource& source, bool check_weights);

// Binds imports to `libraries`, records `states` for streams, and makes `entry` the model.
Program link_model(const ModelSource& source, Program program, std::span<const Library> libraries,
                   std::span<const StateNames> states, const std::optional<std::string>& entry);

// Whether some kernel has machine code, but none that `cpu` can run.
bool lacks_code_for(const Program& program, Target cpu);

// Verifies the program, and binds its kernels for this CPU and its other imports to `functions`. It was linked with
// `libraries`, which a notice about missing machine code may name.
std::shared_ptr<const Executable> bind_model(const ModelSource& source, Program program,
                                             std::span<const Library> libraries, const HostFunctions& functions);

}  // namespace pliant
