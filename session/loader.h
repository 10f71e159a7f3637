#pragma once

#include "session/cache/cached_source.h"
#include "session/options.h"

namespace pliant {

// Loads or compiles one model, and links it. One thread at a time may use it. Errors name the model.
class Loader {
 public:
  // Loads or compiles the models that are linked. `compiler` must outlive the loader.
  Loader(ModelSource source, SessionOptions options, const Compiler& compiler);

  const ModelSource& source() const { return source_.source(); }
  // Here every linked model is a Program.
  SessionOptions options() const;

  // A source model gets machine code for `targets`, unless it is not optimized. `shapes` add to those of the options.
  Program program(std::span<const Target> targets, const InputShapes& shapes = {});
  // Ready to run on this CPU.
  std::shared_ptr<const Executable> executable(const InputShapes& shapes = {});
  // Verified, and with machine code for every CPU that a saved executable serves.
  Program program_to_save();

  // The rest is only for a source model.
  const Declarations& declarations() { return source_.declarations(); }
  // As the model declares them, but for the shapes of the options.
  std::vector<Port> declared_inputs();
  CompileOptions compile_options(std::span<const Target> targets, const InputShapes& shapes = {}) const;
  // From now on, nothing that happens to the model's files changes what is compiled.
  void hold() { source_.hold(); }

 private:
  Program unlinked(std::span<const Target> targets, const InputShapes& shapes);
  Library open_library(LinkedModel link) const;

  SessionOptions options_;
  const Compiler& compiler_;
  CachedSource source_;
  std::vector<Library> libraries_;
};

// Gives `program` machine code for `targets`. One that comes from source gets no other, so it loses any that was made
// to run it on this CPU.
Program with_code_for(Program program, std::span<const Target> targets, bool is_from_source, const Compiler& compiler,
                      const ProgressCallback& progress);

// Writes the program_to_save of a model, without the cache, and gives it. Refuses to overwrite a source model.
Program compile_to_file(const ModelSource& source, SessionOptions options, const Compiler& compiler,
                        const std::filesystem::path& output);

}  // namespace pliant
