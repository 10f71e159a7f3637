#include "frontends/torch/import.h"

#include <bit>

#include "frontends/torch/export/export.h"
#include "frontends/torch/files/pickle.h"
#include "frontends/torch/script/script.h"
#include "serialize/digest.h"

namespace pliant {
namespace {

using namespace torch_import;

[[noreturn]] void refuse_checkpoint() {
  throw Error(ErrorCode::unsupported,
              "this is a checkpoint from torch.save, which holds weights but not the model's code; load it in PyTorch, "
              "then save the model with torch.export.save or torch.jit.save, or give it to pliant.from_torch");
}

Archive open_archive(const SourceModel& source) {
  if (!source.content.start().starts_with("PK")) refuse_checkpoint();  // A bare pickle, and no zip archive.
  return Archive(source.content.read());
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

// Of every tensor and float that the model was saved with, whether or not this version of Pliant reads it. Saved states
// depend on the result, so it must never change.
uint64_t weights_digest(Archive& archive) {
  const auto folders =
      is_exported_program(archive) ? std::array{"data/weights/", "data/constants/"} : std::array{"data/", "constants/"};
  Digest digest;
  for (const char* folder : folders)
    for (const std::string& name : archive.names_in(folder))
      if (!name.ends_with(".json") && !name.ends_with('/')) digest.add(*archive.storage(name));
  if (is_exported_program(archive)) return digest.value();
  const Pickle attributes(archive.description("data.pkl"));
  for (const Pickled& object : attributes.objects())
    if (object.kind == Pickled::Kind::real) digest.add(std::bit_cast<uint64_t>(object.real));
  return digest.value();
}

}  // namespace

uint64_t import_torch(const SourceModel& source, const ImportOptions& options, Module& module) {
  Archive archive = open_archive(source);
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
  return weights_digest(archive);
}

std::vector<Port> torch_inputs(const SourceModel& source) {
  const Archive archive = open_archive(source);
  return is_exported_program(archive) ? export_inputs(archive) : script_inputs(archive);
}

}  // namespace pliant
