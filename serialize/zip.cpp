#include "serialize/zip.h"

#include <zip.h>

#include <array>
#include <tuple>
#include <utility>

#include "vm/core/error.h"

namespace pliant {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

// Deflate reaches 1,032. Only other methods, and entries that overlap, go further.
constexpr uint64_t kMaxExpansion = 1100;

void require(bool succeeded, zip_error_t* cause) {
  if (!succeeded) throw Error(ErrorCode::file, "{}", zip_error_strerror(cause));
}

Source source_over(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags, std::string_view kind) {
  zip_error_t cause;
  zip_error_init(&cause);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&cause, zip_error_fini);
  Archive archive(zip_open_from_source(source.get(), flags, &cause), zip_discard);
  if (!archive) throw Error(ErrorCode::file, "this is not a whole {} ({})", kind, zip_error_strerror(&cause));
  zip_source_keep(source.get());  // The archive has taken a reference.
  return archive;
}

// Reads to the end, whatever size the archive declares: that is where libzip compares checksums.
template <typename Stream, typename Consume>
void drain(Stream* stream, zip_int64_t (*read)(Stream*, void*, zip_uint64_t), zip_error_t* (*cause)(Stream*),
           const Consume& consume) {
  std::array<char, 1 << 14> chunk;
  while (const zip_int64_t size = read(stream, chunk.data(), chunk.size())) {
    require(size > 0, cause(stream));
    consume(std::string_view(chunk.data(), size));
  }
}

}  // namespace

ZipReader::ZipReader(std::string_view bytes, std::string_view kind)
    : archive_(open_archive(source_over(bytes), ZIP_RDONLY, kind)), names_(zip_get_num_entries(archive_.get(), 0)) {
  uint64_t room = kMaxExpansion * bytes.size();
  for (size_t index = 0; index < names_.size(); ++index) {
    zip_stat_t declared;
    require(zip_stat_index(archive_.get(), index, 0, &declared) == 0, zip_get_error(archive_.get()));
    if (declared.size > room)
      throw Error(ErrorCode::limit, "unpacked, this {} is past the limit of {} times its own size", kind,
                  kMaxExpansion);
    room -= declared.size;
    names_[index] = declared.name;
  }
}

std::string ZipReader::read(size_t index, int64_t limit) const {
  zip_stat_t declared;
  require(zip_stat_index(archive_.get(), index, 0, &declared) == 0, zip_get_error(archive_.get()));
  if (std::cmp_greater(declared.size, limit))
    throw Error(ErrorCode::limit, "its {} bytes are past the limit of {}", declared.size, limit);
  const Member member(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  require(member != nullptr, zip_get_error(archive_.get()));
  std::string bytes;
  drain(member.get(), zip_fread, zip_file_get_error, [&](std::string_view chunk) {
    if (bytes.size() + chunk.size() > declared.size)
      throw Error(ErrorCode::file, "it is longer than the {} bytes that it declares", declared.size);
    bytes += chunk;
  });
  return bytes;
}

void write_zip(const std::vector<ZipEntry>& entries, const std::function<void(std::string_view)>& write) {
  const Source result = source_over({});
  Archive archive = open_archive(result, ZIP_TRUNCATE, "archive");
  zip_error_t* cause = zip_get_error(archive.get());
  require(zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0, cause);
  for (const ZipEntry& entry : entries) {
    const Source content = source_over(entry.content);
    const zip_int64_t index = zip_file_add(archive.get(), entry.name.c_str(), content.get(), ZIP_FL_OVERWRITE);
    require(index >= 0, cause);
    zip_source_keep(content.get());
    require(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0, cause);
  }
  require(zip_close(archive.get()) == 0, cause);
  std::ignore = archive.release();  // Closing freed it.
  require(zip_source_open(result.get()) == 0, zip_source_error(result.get()));
  drain(result.get(), zip_source_read, zip_source_error, write);
}

}  // namespace pliant
