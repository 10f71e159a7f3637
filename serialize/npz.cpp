#include "serialize/npz.h"

#include <algorithm>

#include "serialize/files.h"
#include "serialize/npy.h"
#include "serialize/zip.h"
#include "vm/error.h"

namespace pliant {
namespace {

constexpr std::string_view kSuffix = ".npy";

NamedTensor read_member(const ZipReader& archive, size_t index, std::span<const Port> ports) {
  std::string name = archive.names()[index];
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  try {
    const auto port = std::ranges::find(ports, name, &Port::name);
    return {name, tensor_from_npy(archive.read(index, kMaxElements),
                                  port == ports.end() ? std::nullopt : std::optional(port->dtype))};
  } catch (const Error& error) {
    throw error.within(archive.names()[index]);
  }
}

}  // namespace

std::vector<NamedTensor> read_npz(const std::filesystem::path& path, std::span<const Port> ports) {
  const SharedBytes file = map_file(path);
  try {
    refuse_placeholder(file.view);
    const ZipReader archive(file.view, ".npz file");
    std::vector<NamedTensor> tensors(archive.names().size());
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = read_member(archive, i, ports);
    return tensors;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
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
