#include "serialize/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "serialize/files.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr std::string_view kHiddenPrefix = ".pliant-saving-";

// A name is never used twice, so removing an abandoned file cannot hit another.
std::string new_hidden_name() {
  return fmt::format("{}{}-{}", kHiddenPrefix, getpid(), std::chrono::system_clock::now().time_since_epoch().count());
}

void remove_abandoned_files(const std::filesystem::path& folder) {
  for (const std::string& name : names_in_folder(folder, kHiddenPrefix)) {
    const Descriptor file(open((folder / name).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
    if (file && flock(file.number(), LOCK_SH | LOCK_NB) == 0) unlink((folder / name).c_str());
  }
}

// False if another process has taken the file for abandoned. Where there are no locks, none will.
bool claim_hidden_file(const Descriptor& file) {
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
  struct stat status{};
  return fstat(file.number(), &status) != 0 || status.st_nlink > 0;
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& path, const WriteOptions& options)
    : path_(path), is_durable_(options.is_durable) {
  std::error_code unresolved;
  target_ = std::filesystem::weakly_canonical(path, unresolved);
  if (unresolved) target_ = path;
  folder_ = target_.has_parent_path() ? target_.parent_path() : ".";

  struct stat earlier{};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (replaces && !S_ISREG(earlier.st_mode))
    throw Error(ErrorCode::file, "cannot write {}: it is not a regular file", path.string());

  const mode_t mode = options.is_private ? 0600 : replaces ? earlier.st_mode & 0777 : 0666;
  file_ = Descriptor(open(folder_.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode));
  if (file_ && access(descriptor_path().c_str(), F_OK) == 0)
    flock(file_.number(), LOCK_EX | LOCK_NB);
  else
    open_hidden(mode);
  // The umask is for ordinary new files. Some file systems have no modes.
  if (replaces || options.is_private) fchmod(file_.number(), mode);
}

AtomicFile::~AtomicFile() {
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

void AtomicFile::open_hidden(mode_t mode) {
  remove_abandoned_files(folder_);
  do {
    hidden_ = folder_ / new_hidden_name();
    const int number = open(hidden_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (number < 0 && errno != EEXIST) fail();
    file_ = Descriptor(number);
  } while (!file_ || !claim_hidden_file(file_));
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (is_durable_ && fsync(file_.number()) != 0) fail();
  // Linux cannot link over a name that exists.
  if (hidden_.empty() && !link_as(target_)) {
    remove_abandoned_files(folder_);
    std::filesystem::path name;
    do name = folder_ / new_hidden_name();
    while (!link_as(name));
    hidden_ = std::move(name);
  }
  if (!hidden_.empty() && rename(hidden_.c_str(), target_.c_str()) != 0) fail();
  hidden_.clear();
  if (!is_durable_) return;
  // The file is whole either way, so a folder that cannot be synchronized is no failure.
  const Descriptor entries(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (entries) fsync(entries.number());
}

// Without privileges, this is the only way to give a name to a file that has none.
std::string AtomicFile::descriptor_path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

// False if the name is taken.
bool AtomicFile::link_as(const std::filesystem::path& name) const {
  const std::string source = descriptor_path();
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (errno != EEXIST) fail();
  return false;
}

void AtomicFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorCode::file, "cannot write {}: {}", path_.string(), cause);
}

}  // namespace pliant
