#include "frontends/onnx/external_data.h"

#include "vm/core/error.h"

namespace pliant::onnx_import {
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

void expect_range(const std::string& location, std::string_view start, size_t size, size_t offset, size_t length) {
  const bool is_within = offset <= size && length <= size - offset;
  try {
    if (!is_within || length > 0) refuse_placeholder(start);
    if (!is_within)
      throw Error(ErrorCode::file, "it is cut short: expected {} bytes at offset {}, but it has {} in all", length,
                  offset, size);
  } catch (const Error& error) {
    throw error.within(fmt::format("external data {:?}", location));
  }
}

}  // namespace

const InputFile& ExternalData::open(const std::string& location) {
  if (latest_ && latest_->first == location) return latest_->second;
  const std::filesystem::path path = path_of_external_data(source_.path, location);
  try {
    latest_.emplace(location, InputFile(path));
  } catch (const Error& error) {
    throw error.within("its external data is missing");
  }
  const InputFile& file = latest_->second;
  file.expect_version(versions_.try_emplace(location, file.version()).first->second);
  return file;
}

SharedBytes ExternalData::read(const std::string& location, size_t offset, size_t length) {
  if (!source_.external_data) {
    const InputFile& file = open(location);
    expect_range(location, file.start(), file.size(), offset, length);
    return file.read(offset, length);
  }
  const auto held = source_.external_data->find(location);
  if (held == source_.external_data->end())
    throw Error(ErrorCode::file, "its external data is missing: only the model's path can lead to {:?}", location);
  const std::string_view bytes = held->second.view;
  expect_range(location, bytes, bytes.size(), offset, length);
  return {bytes.substr(offset, length), held->second.owner};
}

}  // namespace pliant::onnx_import
