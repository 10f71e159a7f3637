#pragma once

#include "session/interface/compile_options.h"
#include "session/interface/declarations.h"
#include "session/interface/source_model.h"
#include "vm/core/progress.h"

namespace pliant {

// What the session layer needs of the compiler, which a program that only runs executables does not link. Results
// depend on the arguments alone, and any number of threads may call at once.
class Compiler {
 public:
  virtual Declarations declarations(const SourceModel& model) const = 0;
  virtual Program compile(const SourceModel& model, const CompileOptions& options,
                          const ProgressCallback& progress) const = 0;
  // Gives the kernels machine code for those of `targets` that they have none for.
  virtual Program with_machine_code(Program program, std::span<const Target> targets,
                                    const ProgressCallback& progress) const = 0;

 protected:
  ~Compiler() = default;  // Not virtual, so a static one stays whole for threads that outlive `main`.
};

}  // namespace pliant
