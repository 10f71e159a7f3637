#include "session/source/model_source.h"

#include "serialize/executable_file.h"
#include "serialize/external_files.h"

namespace pliant {

ModelSource::ModelSource(const std::filesystem::path& path)
    : name_(path), model_{.content = Blob(path), .external_data = ExternalFiles(path)} {
  recognize();
}

ModelSource::ModelSource(std::filesystem::path name, SharedBytes bytes, ExternalBytes external_data)
    : ModelSource(std::move(name), Blob(std::move(bytes)), std::move(external_data)) {}

ModelSource::ModelSource(std::filesystem::path name, Blob content, ExternalBytes external_data)
    : name_(std::move(name)), external_bytes_(std::move(external_data)), model_{.content = std::move(content)} {
  model_.external_data = [files = external_bytes_](const std::string& location) {
    if (const auto found = files.find(location); found != files.end()) return Blob(found->second);
    throw Error(ErrorCode::file, "its external data is missing: only the model's path can lead to {:?}", location);
  };
  recognize();
}

ModelSource::ModelSource(std::filesystem::path name, FrontEnd front_end)
    : name_(std::move(name)),
      model_{.kind = SourceKind::live, .content = Blob(SharedBytes()), .front_end = std::move(front_end)} {}

void ModelSource::recognize() {
  const std::string start = model_.content.start();
  naming([&] { refuse_placeholder(start); });
  is_executable_ = pliant::is_executable(start) || has_extension(name_, ".pliant");
  // PyTorch writes zip archives, and once wrote bare pickles.
  const bool is_from_torch = start.starts_with("PK\x03\x04") || start.starts_with("\x80\x02");
  model_.kind = is_from_torch                  ? SourceKind::torch
                : has_extension(name_, ".pir") ? SourceKind::text_ir
                                               : SourceKind::onnx;
}

ModelSource ModelSource::held(std::span<const std::string> external_locations,
                              const std::optional<Blob>& private_copy) const {
  ExternalBytes files;
  std::map<std::string, Error> refusals;
  for (const std::string& location : external_locations) {
    std::optional<Blob> file;
    try {
      file = model_.external_data(location);
    } catch (const Error& error) {
      refusals.emplace(location, error);
    }
    if (file) files[location] = naming([&] { return file->keep(); });
  }
  ModelSource copy(name_, private_copy ? *private_copy : Blob(model_.content.keep()), std::move(files));
  copy.model_.external_data = [refusals, open = copy.model_.external_data](const std::string& location) {
    if (const auto found = refusals.find(location); found != refusals.end()) throw Error(found->second);
    return open(location);
  };
  return copy;
}

}  // namespace pliant
