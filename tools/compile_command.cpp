#include "embed/compiler/driver.h"
#include "tools/model_arguments.h"

namespace pliant::tools {

void compile_command(const ModelArguments& model, const std::string& output) {
  const Program program = compile_to_file(ModelSource(model.path), session_options(model), linked_compiler(), output);
  for (const Import& import : program.imports)
    if (!import.function) fmt::print("left to bind at load: {}\n", describe_import(import));
}

}  // namespace pliant::tools
