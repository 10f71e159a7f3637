#include "compiler/codegen/codegen.h"
#include "serialize/executable_file.h"
#include "tools/model_file.h"
#include "vm/error.h"

namespace pliant::tools {

void compile_command(const ModelArguments& model, const std::string& output) {
  const ModelFile file(model);
  std::error_code absent;
  if (file.is_source() && std::filesystem::equivalent(model.path, output, absent))
    throw Error(ErrorCode::usage, "-o {} would overwrite the source model", output);
  save_program(file.program(kAllTargets), output);
}

}  // namespace pliant::tools
