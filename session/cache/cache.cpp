#include "session/cache/cache.h"

#include <sys/random.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "serialize/executable_file.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr size_t kKeyDigits = 32;
constexpr const char* kEntrySuffix = ".entry";
constexpr const char* kSecretFile = "pliant-secret";
constexpr WriteOptions kCacheFile{.is_private = true, .is_durable = false};  // Checksums find what a crash leaves.

using Secret = std::array<char, kHashSecretBytes>;

std::string with_checksum(std::string_view secret) {
  return fmt::format("{}{:016x}", secret, Digest().add(secret).value());
}

// Every entry depends on the secret, so an error that may pass is thrown, and leaves it in place.
bool read_secret(const PrivateFolder& folder, Secret& secret) {
  if (!folder.refuses(kSecretFile)) {
    const std::optional<Blob> file = folder.open(kSecretFile);
    if (!file) return false;
    const std::string text = file->start();
    text.copy(secret.data(), secret.size());
    if (text == with_checksum({secret.data(), secret.size()})) return true;
  }
  folder.remove(kSecretFile);
  return false;
}

// Of the processes that offer one at the same moment, all take the first.
void offer_secret(const PrivateFolder& folder) {
  Secret secret;
  if (getentropy(secret.data(), secret.size()) != 0)
    throw Error(ErrorCode::file, "the system gives no random bytes for its secret");
  if (!folder.has_room_for(2 * secret.size()))
    throw Error(ErrorCode::file, "there is no room for its secret in {}", folder.path().string());
  const std::string_view bytes(secret.data(), secret.size());
  const std::string name = fmt::format("{}.{:016x}", kSecretFile, Digest().add(bytes).value());
  AtomicFile file(folder.path() / name, kCacheFile);
  file.write(with_checksum(bytes));
  file.commit();
  folder.rename_if_first(name, kSecretFile);
}

void evict(const PrivateFolder& folder, int64_t limit, const std::string& stored) {
  std::vector<PrivateFolder::File> entries = cache_entries(folder);
  timespec clock{};
  clock_gettime(CLOCK_REALTIME, &clock);
  const std::pair<int64_t, int64_t> now(clock.tv_sec, clock.tv_nsec);
  // A use in the future, as after the clock was set back, counts as the oldest.
  std::ranges::sort(entries, std::greater(), [&](const PrivateFolder::File& entry) {
    return std::tuple(entry.name == stored, entry.last_use <= now, entry.last_use);
  });
  int64_t size = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    size += entries[i].size;
    if (size > limit || i >= Cache::kMaxEntries) folder.remove(entries[i].name);
  }
}

}  // namespace

Cache::Cache(CacheSettings settings) : settings_(std::move(settings)) {}

Cache Cache::make(const CacheSettings& settings) {
  const PrivateFolder folder = PrivateFolder::make(settings.folder);
  Cache cache(settings);
  if (read_secret(folder, cache.secret_)) return cache;
  offer_secret(folder);
  if (read_secret(folder, cache.secret_)) return cache;
  throw Error(ErrorCode::file, "cannot make its secret, {}", (settings.folder / kSecretFile).string());
}

std::optional<Cache> Cache::open(const CacheSettings& settings) try {
  if (settings.limit == 0 || settings.folder.empty()) return std::nullopt;
  return make(settings);
} catch (const Error&) {
  return std::nullopt;
}

// An entry is an executable with its key as the last of its sources, so one under the wrong name counts as damaged.
std::optional<Program> Cache::find(const std::string& key) const try {
  const PrivateFolder folder(settings_.folder);
  const std::optional<Blob> file = folder.open(key + kEntrySuffix);
  if (!file) return std::nullopt;
  Program program = load_program(*file);
  if (program.sources.empty() || program.sources.back() != key) return std::nullopt;
  program.sources.pop_back();
  folder.mark_used(key + kEntrySuffix);
  return program;
} catch (const Error&) {
  return std::nullopt;
}

void Cache::store(const std::string& key, Program program) const try {
  const PrivateFolder folder = PrivateFolder::make(settings_.folder);
  const std::string name = key + kEntrySuffix;
  program.sources.push_back(key);
  const uint64_t size = saved_size(program);
  if (std::cmp_less_equal(size, settings_.limit) && folder.has_room_for(size)) {
    folder.remove(name);  // Saving would write through a link.
    save_program(program, folder.path() / name, kCacheFile);
    folder.mark_used(name);
  }
  evict(folder, settings_.limit, name);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next load compiles again.
}

std::optional<Blob> Cache::copy_of(const Blob& original, const std::string& key) const try {
  const PrivateFolder folder = PrivateFolder::make(settings_.folder);
  const std::string name = key + kEntrySuffix;
  const auto checked_copy = [&] {
    folder.mark_used(name);
    std::optional<Blob> copy = folder.open(name);
    return copy && key_of(*copy) == key ? copy : std::nullopt;
  };
  if (std::optional<Blob> copy = checked_copy()) return copy;
  // It must not push out the model's own code.
  if (std::cmp_greater(original.size(), settings_.limit / 4) || !folder.has_room_for(original.size()))
    return std::nullopt;
  folder.remove(name);
  AtomicFile file(folder.path() / name, kCacheFile);
  original.scan([&](std::string_view part) { file.write(part); });
  file.commit();
  evict(folder, settings_.limit, name);
  return checked_copy();
} catch (const Error&) {
  return std::nullopt;
}

std::vector<PrivateFolder::File> cache_entries(const PrivateFolder& folder) {
  std::vector<PrivateFolder::File> files = folder.files();
  std::erase_if(files, [](const PrivateFolder::File& file) {
    return file.name.find_first_not_of("0123456789abcdef") != kKeyDigits ||
           file.name.substr(kKeyDigits) != kEntrySuffix;
  });
  return files;
}

}  // namespace pliant
