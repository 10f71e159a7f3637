#include "serialize/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>

#include "serialize/files.h"
#include "serialize/npy.h"
#include "vm/error.h"

namespace pliant {
namespace {

constexpr std::string_view kSuffix = ".npy";

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

void require(bool succeeded, zip_error_t* cause) {
  if (!succeeded) throw Error(ErrorCode::file, "{}", zip_error_strerror(cause));
}

Source source_over(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t cause;
  zip_error_init(&cause);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&cause, zip_error_fini);
  Archive archive(zip_open_from_source(source.get(), flags, &cause), zip_discard);
  if (!archive) throw Error(ErrorCode::file, "this is not a whole .npz file ({})", zip_error_strerror(&cause));
  zip_source_keep(source.get());  // The archive has taken a reference.
  return archive;
}

// Reads to the end, whatever size the archive declares: that is where libzip compares checksums.
template <typename Stream, typename Consume>
void drain(Stream* stream, zip_int64_t (*read)(Stream*, void*, zip_uint64_t), zip_error_t* (*cause)(Stream*),
           Consume consume) {
  std::array<char, 1 << 14> chunk;
  while (const zip_int64_t size = read(stream, chunk.data(), chunk.size())) {
    require(size > 0, cause(stream));
    consume(std::string_view(chunk.data(), size));
  }
}

NamedTensor read_member(zip_t* archive, zip_int64_t index, std::span<const Port> ports) {
  const char* full_name = zip_get_name(archive, index, 0);
  require(full_name, zip_get_error(archive));
  std::string name = full_name;
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  try {
    const Member member(zip_fopen_index(archive, index, 0), zip_fclose);
    require(member != nullptr, zip_get_error(archive));
    std::string bytes;
    drain(member.get(), zip_fread, zip_file_get_error, [&](std::string_view chunk) { bytes += chunk; });
    const auto port = std::ranges::find(ports, name, &Port::name);
    return {name, tensor_from_npy(bytes, port == ports.end() ? std::nullopt : std::optional(port->dtype))};
  } catch (const Error& error) {
    throw error.within(full_name);
  }
}

Source archive_in_memory(std::span<const NamedTensor> tensors) {
  Source result = source_over({});
  std::deque<std::string> contents;  // libzip reads them when the archive is closed.
  Archive archive = open_archive(result, ZIP_TRUNCATE);
  zip_error_t* cause = zip_get_error(archive.get());
  require(zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0, cause);
  for (const auto& [name, tensor] : tensors) {
    const Source content = source_over(contents.emplace_back(tensor_to_npy(tensor)));
    const std::string full_name = name + std::string(kSuffix);
    const zip_int64_t index = zip_file_add(archive.get(), full_name.c_str(), content.get(), ZIP_FL_OVERWRITE);
    require(index >= 0, cause);
    zip_source_keep(content.get());
    require(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0, cause);
  }
  require(zip_close(archive.get()) == 0, cause);
  std::ignore = archive.release();  // Closing freed it.
  return result;
}

}  // namespace

std::vector<NamedTensor> read_npz(const std::filesystem::path& path, std::span<const Port> ports) {
  const SharedBytes file = map_file(path);
  try {
    refuse_placeholder(file.view);
    const Archive archive = open_archive(source_over(file.view), ZIP_RDONLY);
    std::vector<NamedTensor> tensors(zip_get_num_entries(archive.get(), 0));
    for (zip_int64_t i = 0; i < std::ssize(tensors); ++i) tensors[i] = read_member(archive.get(), i, ports);
    return tensors;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  AtomicFile file(path);
  Source archive(nullptr, zip_source_free);
  try {
    archive = archive_in_memory(tensors);
    require(zip_source_open(archive.get()) == 0, zip_source_error(archive.get()));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  drain(archive.get(), zip_source_read, zip_source_error, [&](std::string_view chunk) { file.write(chunk); });
  file.commit();
}

}  // namespace pliant
