// What a build with PLIANT_RUNTIME_ONLY has in place of the compiler, the front ends, the server and libzip.
#include "embed/compiler/driver.h"
#include "frontends/onnx/tensor_file.h"
#include "serialize/zip.h"
#include "tools/commands.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

[[noreturn]] void refuse_to_compile() {
  throw Error(ErrorCode::unsupported,
              "this build of Pliant has no compiler, and takes only executables: make one elsewhere with `pliant "
              "compile --target {}`",
              host_target().architecture);
}

[[noreturn]] void refuse_files(std::string_view extension) {
  throw Error(ErrorCode::unsupported, "this build of Pliant has only the runtime, and knows .npy files but not {}",
              extension);
}

class NoCompiler final : public Compiler {
  Declarations declarations(const SourceModel&) const override { refuse_to_compile(); }
  Program compile(const SourceModel&, const CompileOptions&, const ProgressCallback&) const override {
    refuse_to_compile();
  }
  Program with_machine_code(Program, std::span<const Target>, const ProgressCallback&) const override {
    refuse_to_compile();
  }
};

constinit const NoCompiler kNoCompiler;

}  // namespace

const Compiler& linked_compiler() { return kNoCompiler; }
std::string model_ir(const SourceModel&, const CompileOptions&, const ProgressCallback&) { refuse_to_compile(); }
std::string model_dot(const SourceModel&, const CompileOptions&, const ProgressCallback&) { refuse_to_compile(); }
void tools::explain_command(const ModelArguments&, const std::optional<std::string>&, bool) { refuse_to_compile(); }
void tools::operators_command() { refuse_to_compile(); }
void tools::serve_command(const std::vector<std::string>&, const ModelArguments&, const server::Options&) {
  throw Error(ErrorCode::unsupported, "this build of Pliant has only the runtime, and no server");
}

NamedDatum read_onnx_datum(const std::filesystem::path&, const Port&) { refuse_files(".pb"); }
ZipReader::ZipReader(std::string_view, std::string_view) { refuse_files(".npz"); }
std::string ZipReader::read(size_t, int64_t) const { refuse_files(".npz"); }
void write_zip(const std::vector<ZipEntry>&, const std::function<void(std::string_view)>&) { refuse_files(".npz"); }

}  // namespace pliant
