#include "serialize/shared_copy.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <cerrno>

#include "serialize/copy_registry.h"
#include "serialize/digest.h"

namespace pliant {
namespace {

constexpr size_t kLeastSharedBytes = size_t{1} << 20;
constexpr int kSeals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW;

rlim_t limit_on(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

// Null unless the file is sealed and has that size.
std::shared_ptr<const char> map_sealed(int file, size_t size) {
  const int seals = fcntl(file, F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(file, &status) != 0 || std::cmp_not_equal(status.st_size, size))
    return nullptr;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<char*>(address), [size](char* mapping) { munmap(mapping, size); }};
}

struct SealedCopy {
  Descriptor file;
  std::shared_ptr<const char> bytes;  // Null if there is no copy.
};

bool has_content(const InputFile& file, const char* bytes) {
  bool is_same = true;
  file.scan([&](std::string_view part) {
    is_same = is_same && part == std::string_view(bytes, part.size());
    bytes += part.size();
  });
  return is_same;
}

// Nothing about an offer is trusted: neither that it is sealed, nor what it holds.
SealedCopy find_copy(const InputFile& file, const CopyRegistry& registry) {
  for (Descriptor& offered : registry.open_offers())
    if (auto bytes = map_sealed(offered.number(), file.size()); bytes && has_content(file, bytes.get()))
      return {std::move(offered), std::move(bytes)};
  return {};
}

SealedCopy make_copy(const InputFile& file, const std::string& name) {
  // Past the first, a write raises a signal. Past the second, the system would end a process rather than refuse.
  if (file.size() > limit_on(RLIMIT_FSIZE) ||
      std::cmp_greater(file.size(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)))
    return {};
  Descriptor copy(memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  for (off_t done = 0; copy && std::cmp_less(done, file.size());) {
    const ssize_t count = sendfile(copy.number(), file.descriptor(), &done, file.size() - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return {};
  }
  file.expect_version(file.version());
  if (!copy || fcntl(copy.number(), F_ADD_SEALS, kSeals | F_SEAL_SEAL) != 0) return {};
  std::shared_ptr<const char> bytes = map_sealed(copy.number(), file.size());
  return {std::move(copy), std::move(bytes)};
}

}  // namespace

SharedBytes shared_copy(const InputFile& file) {
  if (file.size() < kLeastSharedBytes) return file.read(0, file.size());
  if (const auto sealed = map_sealed(file.descriptor(), file.size())) return {{sealed.get(), file.size()}, sealed};

  // An executable starts with the checksums of all its parts. Other files that start alike only cost a comparison.
  const std::string name = fmt::format("pliant-{:016x}", Digest().add(file.start()).add(file.size()).value());
  const CopyRegistry registry(name);
  SealedCopy copy = find_copy(file, registry);
  if (!copy.bytes) {
    copy = make_copy(file, name);
    // Of processes that start together, and so all make a copy, the first to finish provides it.
    if (SealedCopy earlier = find_copy(file, registry); earlier.bytes) copy = std::move(earlier);
  }
  if (!copy.bytes) return file.read(0, file.size());

  // An offer keeps a descriptor, which a program with very many models needs more than it needs sharing.
  const bool can_spare = static_cast<rlim_t>(copy.file.number()) < limit_on(RLIMIT_NOFILE) / 2;
  const auto offer = can_spare ? registry.offer(std::move(copy.file)) : nullptr;
  return {{copy.bytes.get(), file.size()},
          std::make_shared<std::pair<decltype(copy.bytes), decltype(offer)>>(copy.bytes, offer)};
}

}  // namespace pliant
