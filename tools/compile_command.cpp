#include "compiler/codegen/codegen.h"
#include "serialize/executable_file.h"
#include "tools/model_file.h"
#include "vm/core/error.h"

namespace pliant::tools {

void compile_command(const ModelArguments& model, const std::string& output) {
  const ModelFile file(model);
  std::error_code absent;
  if (file.is_source() && std::filesystem::equivalent(model.path, output, absent))
    throw Error(ErrorCode::usage, "-o {} would overwrite the source model", output);
  const Program program = file.program(shipped_targets());
  save_program(program, output);
  for (const Import& import : program.imports)
    if (!import.function) fmt::print("left to bind at load: {}\n", describe_import(import));
}

}  // namespace pliant::tools
