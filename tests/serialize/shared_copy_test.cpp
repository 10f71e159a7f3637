#include "serialize/shared_copy.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>
#include <sstream>

#include "serialize/copy_registry.h"
#include "tests/serialize/scratch.h"

namespace pliant {
namespace {

// The file that is mapped at the start of `bytes`. Both fields are empty for the process's own memory.
struct MappedFile {
  explicit MappedFile(const SharedBytes& bytes) {
    std::ifstream maps("/proc/self/maps");
    std::string skipped;
    for (std::string line; std::getline(maps, line);)
      if (line.starts_with(fmt::format("{:x}-", reinterpret_cast<uintptr_t>(bytes.view.data()))) &&
          line.find("/memfd:") != std::string::npos)
        std::istringstream(line) >> skipped >> skipped >> skipped >> skipped >> inode >> name;
    name.erase(0, name.find(':') + 1);
  }

  std::string inode, name;
};

class SharedCopy : public ScratchTest {
 protected:
  // It starts with the folder's name, so no other test has the same.
  std::string content(char filling = 'a') const {
    std::string bytes = folder_.string();
    bytes.resize(8192);
    bytes.resize((size_t{1} << 20) + 5, filling);
    return bytes;
  }
  SharedBytes copy_of(const char* name, std::string_view bytes) const {
    return shared_copy(InputFile(write(name, bytes)));
  }
  static size_t link_count(const std::string& name) {
    return names_in_folder(fmt::format("/dev/shm/pliant-{}", geteuid()), name).size();
  }
  static Descriptor file_in_memory(const std::string& name, std::string_view bytes) {
    Descriptor file(memfd_create(name.c_str(), MFD_ALLOW_SEALING));
    EXPECT_EQ(::write(file.number(), bytes.data(), bytes.size()), bytes.size());
    return file;
  }
};

TEST_F(SharedCopy, StaysTheSameWhenItsFileIsWrittenOverOrCutShort) {
  for (const std::string& bytes : {content(), std::string("small")}) {
    const SharedBytes copy = copy_of("a", bytes);
    write("a", content('b'));
    EXPECT_TRUE(copy.view == bytes);
    write("a", "");
    EXPECT_TRUE(copy.view == bytes);
  }
}

TEST_F(SharedCopy, IsSharedOnlyForTheSameContent) {
  const SharedBytes first = copy_of("a", content()), same = copy_of("b", content()), other = copy_of("c", content('c'));
  EXPECT_NE(MappedFile(first).inode, "");
  EXPECT_EQ(MappedFile(same).inode, MappedFile(first).inode);
  EXPECT_EQ(MappedFile(other).name, MappedFile(first).name);
  EXPECT_TRUE(other.view == content('c'));
}

TEST_F(SharedCopy, IsOfferedByEachHolderUntilItLetsGo) {
  SharedBytes first = copy_of("a", content()), second = copy_of("a", content());
  const MappedFile mapped(first);
  first = {};
  EXPECT_EXIT((second = {}, _exit(0)), testing::ExitedWithCode(0), "");
  EXPECT_EQ(link_count(mapped.name), 1);
  EXPECT_EQ(MappedFile(copy_of("a", content())).inode, mapped.inode);
  second = {};
  EXPECT_EQ(link_count(mapped.name), 0);
}

TEST_F(SharedCopy, RemovesTheLinksOfKilledProcesses) {
  const auto die_holding_it = [&] {
    const SharedBytes copy = copy_of("a", content());
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_holding_it(), testing::KilledBySignal(SIGKILL), "");
  const SharedBytes copy = copy_of("a", content());
  EXPECT_EQ(link_count(MappedFile(copy).name), 1);
}

TEST_F(SharedCopy, TakesNoOfferThatCouldChange) {
  const std::string name = MappedFile(copy_of("a", content())).name;
  Descriptor unsealed = file_in_memory(name, content());
  const int number = unsealed.number();
  const auto offer = CopyRegistry(name).offer(std::move(unsealed));
  const SharedBytes copy = copy_of("a", content());
  ASSERT_EQ(ftruncate(number, 0), 0);
  EXPECT_TRUE(copy.view == content());
}

TEST_F(SharedCopy, OfASealedFileIsThatFile) {
  const Descriptor file = file_in_memory("given", content());
  ASSERT_EQ(fcntl(file.number(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW), 0);
  EXPECT_EQ(MappedFile(shared_copy(InputFile(fmt::format("/proc/self/fd/{}", file.number())))).name, "given");
}

TEST_F(SharedCopy, IsPrivateWhereFilesMayNotBeThatLarge) {
  const InputFile file(write("a", content()));
  const auto copy_under_a_limit = [&] {
    const rlimit limit{4096, 4096};
    _exit(setrlimit(RLIMIT_FSIZE, &limit) == 0 && shared_copy(file).view == content() ? 0 : 1);
  };
  EXPECT_EXIT(copy_under_a_limit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace pliant
