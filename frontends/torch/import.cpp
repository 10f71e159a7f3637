#include "frontends/torch/import.h"

#include "serialize/files.h"
#include "vm/error.h"

namespace pliant {

bool is_torch_file(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  return file.view.starts_with("PK\x03\x04") || file.view.starts_with("\x80\x02");
}

void import_torch(const std::filesystem::path&, const ImportOptions&, Module&) {
  throw Error(ErrorCode::unsupported, "PyTorch's files cannot be read yet; export the model to ONNX");
}

std::vector<Port> torch_inputs(const std::filesystem::path&) {
  throw Error(ErrorCode::unsupported, "PyTorch's files cannot be read yet; export the model to ONNX");
}

}  // namespace pliant
