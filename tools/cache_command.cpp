#include <fmt/format.h>

#include "session/cache/cache.h"
#include "tools/commands.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

std::string mebibytes(int64_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20)); }

std::string summary(std::span<const PrivateFolder::File> entries) {
  int64_t size = 0;
  for (const PrivateFolder::File& entry : entries) size += entry.size;
  return fmt::format("{} {}, {}", entries.size(), entries.size() == 1 ? "entry" : "entries", mebibytes(size));
}

}  // namespace

void cache_command(bool clear) {
  const CacheSettings settings = cache_settings();
  if (settings.folder.empty())
    throw Error(ErrorCode::file, "there is no cache, since HOME names no folder; PLIANT_CACHE_DIR can name one");
  fmt::print("folder   {}\nlimit    {}\n", settings.folder.string(),
             settings.limit == 0 ? "0, so the cache is off" : mebibytes(settings.limit));

  std::optional<PrivateFolder> folder;
  try {
    if (!clear && settings.limit != 0) Cache::make(settings);
    if (std::error_code absent; std::filesystem::exists(settings.folder, absent)) folder.emplace(settings.folder);
  } catch (const Error& error) {
    throw error.within("the cache is not used");
  }
  const std::vector<PrivateFolder::File> entries = folder ? cache_entries(*folder) : std::vector<PrivateFolder::File>();
  for (const PrivateFolder::File& entry : entries)
    if (clear && !folder->remove(entry.name))
      throw Error(ErrorCode::file, "cannot remove {}: {}", (settings.folder / entry.name).string(),
                  std::generic_category().message(errno));
  fmt::print("{}  {}\n", clear ? "removed" : "content", summary(entries));
}

}  // namespace pliant::tools
