#include "serialize/files.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "serialize/atomic_file.h"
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

// Makes the system answer each call `number` that has any of `bits` in its third argument with `action`.
void intercept(uint32_t number, uint32_t bits, uint32_t action) {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, action),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) _exit(2);
}

void refuse_unnamed_files() { intercept(SYS_openat, O_TMPFILE & ~O_DIRECTORY, SECCOMP_RET_ERRNO | EOPNOTSUPP); }

void die_while_writing(const fs::path& path) {
  AtomicFile file(path);
  file.write("later");
  raise(SIGKILL);
}

TEST_F(Files, AKilledWriteLeavesNothing) {
  if (!Descriptor(open(folder_.c_str(), O_WRONLY | O_TMPFILE, 0600))) GTEST_SKIP() << "the folder has no O_TMPFILE";
  const fs::path path = write("a", "earlier");
  EXPECT_EXIT(die_while_writing(path), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EXIT(die_while_writing(folder_ / "new"), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read("a"), "earlier");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AnAbandonedHiddenFileGoesWithTheNextReplacement) {
  const fs::path path = write("a", "earlier");
  EXPECT_EXIT((refuse_unnamed_files(), die_while_writing(path)), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read("a"), "earlier");
  EXPECT_EQ(file_count(), 2);
  replace(path, "new");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, HiddenFilesThatAreStillGrowingAreLeftAlone) {
  const auto write_two_at_once = [&] {
    refuse_unnamed_files();
    AtomicFile first(folder_ / "a");
    first.write("one");
    replace(folder_ / "b", "two");
    first.commit();
    _exit(0);
  };
  EXPECT_EXIT(write_two_at_once(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read("a") + read("b"), "onetwo");
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Files, AnOpenFileMayBeReplacedButNotWrittenTo) {
  const fs::path path = write("a", "earlier");
  const InputFile replaced(path);
  replace(path, "another");
  EXPECT_EQ(replaced.read(0, 7).view, "earlier");

  for (const char* later : {"", "as long", "much longer"}) {
    fs::last_write_time(write("a", "earlier"), fs::file_time_type::clock::now() - std::chrono::hours(1));
    const InputFile file(path);
    write("a", later);
    EXPECT_THAT([&] { file.read(0, 7); }, ThrowsFileError("a: it was written to while it was being read"));
  }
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
  EXPECT_THAT([&] { read_file(pipe); }, ThrowsFileError("pipe: it is not a regular file"));
  EXPECT_THAT([&] { replace(pipe, "x"); }, ThrowsFileError("pipe: it is not a regular file"));
  EXPECT_THAT([&] { read_file(folder_); }, ThrowsFileError("it is a folder"));
  EXPECT_THAT([&] { read_file(folder_ / "absent"); }, ThrowsFileError("absent: No such file"));
  EXPECT_THAT([&] { replace(folder_ / "absent" / "a", "x"); }, ThrowsFileError("absent/a: No such file"));
}

}  // namespace
}  // namespace pliant
