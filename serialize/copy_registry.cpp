#include "serialize/copy_registry.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "serialize/files.h"
#include "vm/platform/fork.h"

namespace pliant {
namespace {

using FileIdentity = std::pair<dev_t, ino_t>;

FileIdentity identity_of(const Descriptor& file) {
  struct stat status{};
  return fstat(file.number(), &status) == 0 ? FileIdentity(status.st_dev, status.st_ino) : FileIdentity();
}

// The numbers of processes and of descriptors are used again, so an old link may lead anywhere.
bool leads_to_memory_file(const std::filesystem::path& link, std::string_view name) {
  std::error_code failure;
  const std::filesystem::path descriptor = std::filesystem::read_symlink(link, failure);
  return std::filesystem::read_symlink(descriptor, failure).native() == fmt::format("/memfd:{} (deleted)", name);
}

class Offer {
 public:
  Offer(Descriptor file, const std::filesystem::path& prefix)
      : file_(std::move(file)), link_(fmt::format("{}.{}.{}", prefix.native(), getpid(), file_.number())) {
    std::error_code failure;
    std::filesystem::create_symlink(fmt::format("/proc/{}/fd/{}", getpid(), file_.number()), link_, failure);
  }
  Offer(const Offer&) = delete;

  // The child of a fork leaves its parent's link alone, and may have closed all that it inherited.
  ~Offer() {
    if (fork_depth() == depth_) unlink(link_.c_str());
    if (identity_of(file_) != identity_) file_.release();
  }

 private:
  Descriptor file_;
  std::filesystem::path link_;
  FileIdentity identity_ = identity_of(file_);
  uint32_t depth_ = fork_depth();
};

}  // namespace

CopyRegistry::CopyRegistry(std::string name)
    : name_(std::move(name)), folder_(fmt::format("/dev/shm/pliant-{}", geteuid())) {
  mkdir(folder_.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(folder_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    folder_.clear();
}

std::vector<Descriptor> CopyRegistry::open_offers() const {
  std::vector<Descriptor> files;
  std::set<FileIdentity> seen;
  for (const std::string& entry : names_in_folder(folder_, "pliant-")) {
    const std::filesystem::path link = folder_ / entry;
    const std::string name = entry.substr(0, entry.find('.'));
    if (!leads_to_memory_file(link, name)) {
      unlink(link.c_str());
    } else if (name == name_) {
      Descriptor file(open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
      if (file && seen.insert(identity_of(file)).second) files.push_back(std::move(file));
    }
  }
  return files;
}

std::shared_ptr<const void> CopyRegistry::offer(Descriptor file) const {
  return folder_.empty() ? nullptr : std::make_shared<Offer>(std::move(file), folder_ / name_);
}

}  // namespace pliant
