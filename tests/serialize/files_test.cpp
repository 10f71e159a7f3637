#include "serialize/files.h"

#include <sys/stat.h>

#include "tests/serialize/scratch.h"

namespace pliant {
namespace {

namespace fs = std::filesystem;
using Files = ScratchTest;

void replace(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

TEST_F(Files, AnUncommittedWriteLeavesTheEarlierFileAndNothingElse) {
  const fs::path path = write("a", "earlier");
  AtomicFile(path).write("later");
  EXPECT_EQ(read("a"), "earlier");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AMappingOutlivesTheReplacementOfItsFile) {
  const fs::path path = write("a", "earlier");
  const SharedBytes mapping = map_file(path);
  replace(path, "new");
  EXPECT_EQ(mapping.view, "earlier");
  EXPECT_EQ(read("a"), "new");
}

TEST_F(Files, AReplacementFollowsLinksAndStaysPrivate) {
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write("a", "earlier"), owner_only);
  fs::create_symlink("a", folder_ / "link");
  replace(folder_ / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(read("a"), "new");
  EXPECT_EQ(fs::status(folder_ / "a").permissions(), owner_only);
}

TEST_F(Files, AReplacementKeepsWhatTheUmaskWouldTake) {
  fs::permissions(write("a", "earlier"), fs::perms::all);
  replace(folder_ / "a", "new");
  EXPECT_EQ(fs::status(folder_ / "a").permissions(), fs::perms::all);
}

TEST_F(Files, OnlyRegularFilesAreReadOrReplaced) {
  const fs::path pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT([&] { map_file(pipe); }, ThrowsFileError("pipe: it is not a regular file"));
  EXPECT_THAT([&] { replace(pipe, "x"); }, ThrowsFileError("pipe: it is not a regular file"));
  EXPECT_THAT([&] { map_file(folder_); }, ThrowsFileError("it is a folder"));
  EXPECT_THAT([&] { map_file(folder_ / "absent"); }, ThrowsFileError("absent: No such file"));
  EXPECT_THAT([&] { replace(folder_ / "absent" / "a", "x"); }, ThrowsFileError("absent/a: No such file"));
}

}  // namespace
}  // namespace pliant
