#include "serialize/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <system_error>

#include "vm/core/error.h"
#include "vm/core/tensor.h"

namespace pliant {
namespace {

constexpr std::string_view kWrittenMeanwhile = "it was written to while it was being read";

// Not the time of the last change of status, which also moves when another file is renamed over this one.
InputFile::Version version_of(const struct stat& status) {
  return {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
          status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool starts_in_any_case(std::string_view text, std::string_view prefix) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(text.substr(0, prefix.size()), prefix, {}, lower, lower);
}

}  // namespace

SharedBytes copy_bytes(std::string_view bytes) {
  const std::shared_ptr<void> memory = allocate_bytes(std::ssize(bytes));
  char* copy = static_cast<char*>(memory.get());
  std::ranges::copy(bytes, copy);
  return {{copy, bytes.size()}, memory};
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const std::filesystem::path& path)
    : InputFile(path, Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {}

InputFile::InputFile(std::filesystem::path path, Descriptor opened) : path_(std::move(path)), file_(std::move(opened)) {
  struct stat status{};
  if (!file_ || fstat(file_.number(), &status) != 0) fail(std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) fail(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  size_ = status.st_size;
  version_ = version_of(status);
}

void InputFile::read_into(std::span<char> buffer, size_t offset) const {
  for (size_t done = 0; done < buffer.size();) {
    const ssize_t count = pread(file_.number(), &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail(std::generic_category().message(errno));
    if (count == 0) fail(kWrittenMeanwhile);
    if (count > 0) done += count;
  }
  expect_version(version_);
}

SharedBytes InputFile::read(size_t offset, size_t count) const {
  std::shared_ptr<void> memory;
  try {
    memory = allocate_bytes(static_cast<int64_t>(count));
  } catch (const Error& error) {
    throw error.within(fmt::format("cannot read {}", path_.string()));
  }
  char* bytes = static_cast<char*>(memory.get());
  read_into({bytes, count}, offset);
  return {{bytes, count}, memory};
}

void InputFile::scan(const std::function<void(std::string_view)>& look) const {
  constexpr size_t kPartBytes = size_t{1} << 17;  // A part stays in the CPU's cache.
  std::string part;
  for (size_t offset = 0; offset < size_; offset += part.size()) {
    part.resize(std::min(kPartBytes, size_ - offset));
    read_into(part, offset);
    look(part);
  }
}

std::string InputFile::start() const {
  std::string bytes(std::min(size_, kStartBytes), '\0');
  read_into(bytes, 0);
  return bytes;
}

void InputFile::expect_version(const Version& expected) const {
  struct stat status{};
  if (fstat(file_.number(), &status) != 0) fail(std::generic_category().message(errno));
  if (version_of(status) != expected) fail(kWrittenMeanwhile);
}

void InputFile::fail(std::string_view cause) const {
  throw Error(ErrorCode::file, "cannot read {}: {}", path_.string(), cause);
}

SharedBytes read_file(const std::filesystem::path& path) {
  const InputFile file(path);
  return file.read(0, file.size());
}

// Not std::filesystem's iterator, which ends the process if it runs out of memory.
std::vector<std::string> names_in_folder(const std::filesystem::path& folder, std::string_view prefix) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr)
    if (std::string_view(entry->d_name).starts_with(prefix)) names.emplace_back(entry->d_name);
  return names;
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

}  // namespace pliant
