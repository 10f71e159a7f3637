#include "serialize/external_files.h"

#include "vm/core/error.h"

namespace pliant {
namespace {

std::filesystem::path path_of_external_data(const std::filesystem::path& model, const std::string& location) {
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..")
    throw Error(ErrorCode::model, "expected external data within the model's folder, found {:?}", location);
  const std::filesystem::path folder = model.has_parent_path() ? model.parent_path() : ".";
  std::filesystem::path data = folder / relative;

  std::error_code failure;
  const std::filesystem::path target = std::filesystem::canonical(data, failure);
  if (failure) return data;
  // A model cache links to the model and to its data alike, and keeps both in one other folder.
  for (const auto& allowed :
       {std::filesystem::canonical(folder, failure), std::filesystem::canonical(model, failure).parent_path()})
    if (!allowed.empty() && *target.lexically_relative(allowed).begin() != "..") return data;
  throw Error(ErrorCode::model, "expected external data within the model's folder, but {:?} is a link to {:?}",
              data.string(), target.string());
}

}  // namespace

Blob ExternalFiles::operator()(const std::string& location) {
  if (latest_ && latest_location_ == location) return Blob(latest_);
  const std::filesystem::path path = path_of_external_data(model_, location);
  std::shared_ptr<const InputFile> file;
  try {
    file = std::make_shared<const InputFile>(path);
  } catch (const Error& error) {
    throw error.within("its external data is missing");
  }
  file->expect_version(versions_.try_emplace(location, file->version()).first->second);
  latest_location_ = location;
  latest_ = file;
  return Blob(file);
}

}  // namespace pliant
