#include "session/cache/private_folder.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <ctime>

#include "vm/core/error.h"

namespace pliant {
namespace {

// With an access control list, the group's bits are the most that any other user or group is granted.
void expect_private(const Descriptor& file, const std::filesystem::path& path) {
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0)
    throw Error(ErrorCode::file, "cannot open {}: {}", path.string(), std::generic_category().message(errno));
  if (status.st_uid != geteuid()) throw Error(ErrorCode::file, "{} belongs to another user", path.string());
  if (status.st_mode & (S_IWGRP | S_IWOTH)) throw Error(ErrorCode::file, "other users may write to {}", path.string());
}

void make_missing_folders(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 || !path.has_relative_path()) return;
  make_missing_folders(path.parent_path());
  // Under sudo, HOME may be another user's, who would then be locked out of their own cache.
  if (geteuid() == 0 && stat(path.parent_path().c_str(), &status) == 0 && status.st_uid != 0) return;
  mkdir(path.c_str(), S_IRWXU);
}

}  // namespace

PrivateFolder::PrivateFolder(std::filesystem::path path)
    : path_(std::move(path)), folder_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  expect_private(folder_, path_);
}

PrivateFolder PrivateFolder::make(const std::filesystem::path& path) {
  make_missing_folders(path);
  return PrivateFolder(path);
}

std::vector<PrivateFolder::File> PrivateFolder::files() const {
  std::vector<File> files;
  for (std::string& name : names_in_folder(path_, "")) {
    struct stat status{};
    if (fstatat(folder_.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
      files.push_back({std::move(name), status.st_size, {status.st_atim.tv_sec, status.st_atim.tv_nsec}});
  }
  return files;
}

std::optional<Blob> PrivateFolder::open(const std::string& name) const {
  const std::filesystem::path path = path_ / name;
  Descriptor file(openat(folder_.number(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  if (!file && errno == ENOENT) return std::nullopt;
  expect_private(file, path);
  return Blob(std::make_shared<const InputFile>(path, std::move(file)));
}

bool PrivateFolder::refuses(const std::string& name) const {
  struct stat status{};
  if (fstatat(folder_.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
  return !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
         (status.st_mode & (S_IRUSR | S_IWGRP | S_IWOTH)) != S_IRUSR;
}

// Not the time of modification, by which readers tell that a file was written to. Setting the time of access works
// even where reading does not.
void PrivateFolder::mark_used(const std::string& name) const {
  timespec times[2] = {{}, {.tv_nsec = UTIME_OMIT}};
  clock_gettime(CLOCK_REALTIME, times);
  utimensat(folder_.number(), name.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

void PrivateFolder::rename_if_first(const std::string& from, const std::string& to) const {
  linkat(folder_.number(), from.c_str(), folder_.number(), to.c_str(), 0);
  remove(from);
}

bool PrivateFolder::remove(const std::string& name) const {
  return unlinkat(folder_.number(), name.c_str(), 0) == 0 || errno == ENOENT;
}

// A write past RLIMIT_FSIZE raises a signal, which ends most programs.
bool PrivateFolder::has_room_for(uint64_t size) const {
  rlimit limit{};
  struct statvfs disk{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur && fstatvfs(folder_.number(), &disk) == 0 &&
         2 * size <= disk.f_bavail * disk.f_frsize;
}

}  // namespace pliant
