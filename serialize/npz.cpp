#include "serialize/npz.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "serialize/atomic_file.h"
#include "serialize/files.h"
#include "serialize/npy.h"
#include "serialize/zip.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr std::string_view kSuffix = ".npy";

std::vector<std::string> array_names(const ZipReader& archive) {
  std::vector<std::string> names = archive.names();
  for (std::string& name : names)
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return names;
}

Tensor read_member(const ZipReader& archive, size_t index, std::optional<DType> expected) {
  try {
    return tensor_from_npy(archive.read(index, kMaxElements), expected);
  } catch (const Error& error) {
    throw error.within(archive.names()[index]);
  }
}

template <typename Read>
auto with_archive(const std::filesystem::path& path, const Read& read) {
  const SharedBytes file = read_file(path);
  try {
    refuse_placeholder(file.view);
    return read(ZipReader(file.view, ".npz file"));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

std::vector<NamedTensor> read_npz(const std::filesystem::path& path, std::span<const Port> ports) {
  return with_archive(path, [&](const ZipReader& archive) {
    std::vector<NamedTensor> tensors;
    for (const std::string& name : array_names(archive)) {
      const auto port = std::ranges::find(ports, name, &Port::name);
      const std::optional<DType> expected = port == ports.end() ? std::nullopt : std::optional(port->dtype);
      tensors.push_back({name, read_member(archive, tensors.size(), expected)});
    }
    return tensors;
  });
}

NamedTensor read_npz_array(const std::filesystem::path& path, const Port& port) {
  return with_archive(path, [&](const ZipReader& archive) {
    const std::vector<std::string> names = array_names(archive);
    const size_t index = names.size() == 1 ? 0 : std::ranges::find(names, port.name) - names.begin();
    if (index == names.size())
      throw Error(ErrorCode::file, "expected an array named {:?}, or only one array; found {}", port.name, names);
    return NamedTensor{names[index], read_member(archive, index, port.dtype)};
  });
}

void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  AtomicFile file(path);
  std::vector<ZipEntry> entries;
  try {
    for (const auto& [name, tensor] : tensors) entries.push_back({name + std::string(kSuffix), tensor_to_npy(tensor)});
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  write_zip(entries, [&](std::string_view chunk) { file.write(chunk); });
  file.commit();
}

}  // namespace pliant
