#include "frontends/torch/import.h"

#include "frontends/torch/export/export.h"
#include "frontends/torch/script/script.h"

namespace pliant {
namespace {

using namespace torch_import;

constexpr std::string_view kZipStart = "PK\x03\x04", kPickleStart = "\x80\x02";

[[noreturn]] void refuse_checkpoint() {
  throw Error(ErrorCode::unsupported,
              "this is a checkpoint from torch.save, which holds weights but not the model's code; load it in PyTorch, "
              "then save the model with torch.export.save or torch.jit.save, or give it to pliant.from_torch");
}

Archive open_archive(const std::filesystem::path& path) {
  if (map_file(path).view.starts_with(kPickleStart)) refuse_checkpoint();
  return Archive(path);
}

// If not, it is TorchScript.
bool is_exported_program(const Archive& archive) {
  if (archive.has("constants.pkl")) return false;
  if (archive.has("data.pkl")) refuse_checkpoint();
  if (archive.has("models/model.json") && archive.has("data/weights/model_weights_config.json")) return true;
  if (archive.has("archive_format") || archive.has("serialized_exported_program.json"))
    throw Error(ErrorCode::unsupported,
                "this .pt2 file holds no graph with raw weights: it is from AOTInductor or from a PyTorch before 2.9; "
                "write it with torch.export.save in a newer one");
  throw Error(ErrorCode::file, "this is a zip archive, but not one from torch.export.save or torch.jit.save");
}

}  // namespace

bool is_torch_file(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  return file.view.starts_with(kZipStart) || file.view.starts_with(kPickleStart);
}

void import_torch(const std::filesystem::path& path, const ImportOptions& options, Module& module) {
  Archive archive = open_archive(path);
  IrFunction& function = module.functions.emplace_back(IrFunction{.name = "main", .body = module.new_region()});
  Builder builder(module, *function.body);
  Context context(builder);
  try {
    (is_exported_program(archive) ? import_export : import_script)(archive, options, context, function);
  } catch (const Undecided&) {
    throw Error(ErrorCode::unsupported, "a rank or a value that must be known here depends on the data")
        .within(module.sources[context.place()]);
  } catch (const Error& error) {
    if (context.place() == 0) throw;
    throw error.within(module.sources[context.place()]);
  }
}

std::vector<Port> torch_inputs(const std::filesystem::path& path) {
  const Archive archive = open_archive(path);
  return is_exported_program(archive) ? export_inputs(archive) : script_inputs(archive);
}

}  // namespace pliant
