#include "compiler/progress.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

namespace pliant {
namespace {

// What a compile that reports after more than a second writes to `output` as its standard error.
std::string written_to(int output, int input) {
  const int saved = dup(STDERR_FILENO);
  dup2(output, STDERR_FILENO);
  {
    const ProgressLine line;
    std::this_thread::sleep_for(std::chrono::milliseconds(1010));
    ProgressLine::report("reading nodes", 3, 7);
  }
  std::fputs("$", stderr);
  dup2(saved, STDERR_FILENO);
  std::string text;
  for (char next = 0; read(input, &next, 1) == 1 && next != '$';) text += next;
  for (const int descriptor : {saved, output, input}) close(descriptor);
  return text;
}

TEST(ProgressLine, IsShownOnATerminalAndClearedAtTheEnd) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  EXPECT_THAT(written_to(open(ptsname(terminal), O_WRONLY | O_NOCTTY), terminal),
              testing::EndsWith(" s): reading nodes, 3 of 7\r\x1b[K"));
}

TEST(ProgressLine, StaysOutOfAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(written_to(ends[1], ends[0]), "");
}

}  // namespace
}  // namespace pliant
