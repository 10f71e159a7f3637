#include "serialize/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <system_error>

#include "vm/error.h"

namespace pliant {
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

struct ScopedDescriptor {
  int number;

  explicit ScopedDescriptor(int number) : number(number) {}
  ScopedDescriptor(const ScopedDescriptor&) = delete;
  ~ScopedDescriptor() {
    if (number >= 0) close(number);
  }
};

bool starts_in_any_case(std::string_view text, std::string_view prefix) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(text.substr(0, prefix.size()), prefix, {}, lower, lower);
}

}  // namespace

SharedBytes map_file(const std::filesystem::path& path) {
  const auto failure = [&](std::string_view cause) {
    return Error(ErrorCode::file, "cannot read {}: {}", path.string(), cause);
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const ScopedDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) throw failure(last_system_error());
  if (!S_ISREG(status.st_mode)) throw failure(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  const size_t size = status.st_size;
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) throw failure(last_system_error());
  return {{static_cast<const char*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); })};
}

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  const std::string found = path.extension().string();
  return found.size() == extension.size() && starts_in_any_case(found, extension);
}

void refuse_placeholder(std::string_view bytes) {
  if (bytes.empty()) throw Error(ErrorCode::file, "the file is empty");
  if (bytes.starts_with("version https://git-lfs"))
    throw Error(ErrorCode::file, "this is a Git LFS pointer, not the file that it stands for; run `git lfs pull`");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
  constexpr std::string_view kStartsOfMarkup[] = {"<!doctype html", "<html", "<!--", "<?xml"};
  if (std::ranges::any_of(kStartsOfMarkup, [&](std::string_view start) { return starts_in_any_case(bytes, start); }))
    throw Error(ErrorCode::file, "this is an HTML page or XML; download the raw file, not the page that shows it");
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
  std::error_code unresolved;
  target_ = std::filesystem::weakly_canonical(path, unresolved);
  if (unresolved) target_ = path;

  struct stat earlier{};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (replaces && !S_ISREG(earlier.st_mode))
    throw Error(ErrorCode::file, "cannot write {}: it is not a regular file", path.string());

  static std::atomic<uint64_t> serial;
  const mode_t mode = replaces ? earlier.st_mode & 0777 : 0666;
  do {
    temporary_ = target_.parent_path() / (".pliant-" + std::to_string(getpid()) + "-" + std::to_string(serial++));
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail();
  if (replaces) fchmod(descriptor_, mode);  // The umask is for new files. Some file systems have no modes.
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
  // The file is whole either way, so a folder that cannot be synchronized is no failure.
  const std::filesystem::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  const ScopedDescriptor entries(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (entries.number >= 0) fsync(entries.number);
}

void AtomicFile::fail() const {
  const std::string cause = last_system_error();
  throw Error(ErrorCode::file, "cannot write {}: {}", path_.string(), cause);
}

}  // namespace pliant
