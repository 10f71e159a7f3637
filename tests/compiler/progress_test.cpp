#include "compiler/ir/progress.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace pliant {
namespace {

void wait_until_a_report_is_due() { std::this_thread::sleep_for(std::chrono::milliseconds(101)); }

TEST(ProgressScope, RepeatsTheLatestStageAndEndsWithOneLastReport) {
  std::vector<Progress> reports;
  const ProgressCallback keep = [&](const Progress& progress) { reports.push_back(progress); };
  {
    ProgressScope scope(keep);
    ProgressScope::report("reading nodes", 3, 7);
    wait_until_a_report_is_due();
    ProgressScope::poll();
    ASSERT_FALSE(reports.empty());
    EXPECT_EQ(std::tuple(reports.back().stage, reports.back().done, reports.back().total),
              std::tuple("reading nodes", 3, 7));
    scope.finish();
  }
  ProgressScope::report("after the end");
  EXPECT_TRUE(reports.back().is_over);
  EXPECT_FALSE(reports.end()[-2].is_over);
}

TEST(ProgressScope, LetsTheCallbackStopTheCompileAndStillReportsTheEnd) {
  bool is_over = false;
  const ProgressCallback stop = [&](const Progress& progress) {
    is_over = progress.is_over;
    throw std::runtime_error("stop");
  };
  {
    const ProgressScope scope(stop);
    wait_until_a_report_is_due();
    EXPECT_THROW(ProgressScope::poll(), std::runtime_error);
  }
  EXPECT_TRUE(is_over);
}

}  // namespace
}  // namespace pliant
