#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <latch>

#include "session/progress_bar.h"
#include "tests/session/counting_compiler.h"

namespace pliant {
namespace {

using testing::ElementsAre;

constexpr auto kOnnxRuntime = [] { return SessionOptions{.as_onnx_runtime = true, .use_cache = false}; };

Tensor of_shape(const std::vector<int64_t>& shape) { return Tensor::allocate(DType::f32, shape); }
std::vector<Datum> of_rank(size_t rank) { return {of_shape(std::vector<int64_t>(rank, 1))}; }
Port named_sizes(const char* name) { return {.name = name, .shape = {{{.name = "n"}, {.name = "k"}}}}; }

TEST(Session, CompilesOnceForEachRankAndAsOnnxRuntimeKeepsThoseThatWereUsedLast) {
  const CountingCompiler compiler({{.name = "x"}});
  Session session(model_of("m"), kOnnxRuntime(), compiler);
  EXPECT_THROW(session.latest(), Error);
  for (size_t rank = 0; rank < Session::kKeptVariants; ++rank) session.select(of_rank(rank))->run(of_rank(rank));
  const std::shared_ptr<Runner> scalar = session.select(of_rank(0));
  EXPECT_EQ(session.latest(), scalar);
  session.select(of_rank(Session::kKeptVariants));
  EXPECT_EQ(compiler.compiled.size(), Session::kKeptVariants + 1);
  EXPECT_EQ(session.find(of_rank(0)), scalar);
  EXPECT_EQ(session.find(of_rank(1)), nullptr);
}

TEST(Session, OtherwiseKeepsEveryRank) {
  const CountingCompiler compiler({{.name = "x"}});
  Session session(model_of("m"), {.use_cache = false}, compiler);
  for (size_t rank = 0; rank <= Session::kKeptVariants; ++rank) session.select(of_rank(rank));
  EXPECT_NE(session.find(of_rank(0)), nullptr);
}

TEST(Session, ACallbackOfACompileMayNeedAnother) {
  for (const size_t rank : {1, 2}) {
    CountingCompiler compiler({{.name = "x"}});
    Session session(model_of("m"), {.use_cache = false}, compiler);
    bool is_first = true;
    compiler.before_reading = [&] {
      if (std::exchange(is_first, false)) session.select(of_rank(rank))->run(of_rank(rank));
    };
    const std::shared_ptr<Runner> outer = session.select(of_rank(2));
    EXPECT_EQ(session.latest(), outer);
    EXPECT_NE(session.find(of_rank(rank)), nullptr);
  }
}

TEST(Session, ThreadsThatNeedOneVariantShareItsCompilation) {
  const CountingCompiler compiler({{.name = "x"}});
  Session session(model_of("m"), {.use_cache = false}, compiler);
  std::latch start(4);
  std::array<std::future<void>, 4> threads;
  for (std::future<void>& thread : threads)
    thread = std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      for (int i = 0; i < 100; ++i) session.select(of_rank(2))->run(of_rank(2));
    });
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_THAT(compiler.compiled, ElementsAre("f32[?, ?]"));
}

TEST(Session, NamesComeApartOnceEachAndOnlyForValuesThatNeedIt) {
  const CountingCompiler compiler({named_sizes("a"), named_sizes("b")});
  Session session(model_of("m"), kOnnxRuntime(), compiler);
  for (const std::vector<int64_t>& shape :
       {std::vector<int64_t>{2, 3}, {5, 3}, {1, 3}, {2, 4}, {7, 7}, {5, 3}, {2, 3}}) {
    const std::vector<Datum> values{of_shape({2, 3}), of_shape(shape)};
    session.select(values)->run(values);
  }
  EXPECT_THAT(compiler.compiled, ElementsAre("f32[n, k] f32[n, k]", "f32[?, k] f32[?, k]", "f32[?, ?] f32[?, ?]"));
}

TEST(Session, KeepsItsSourceOnlyIfValuesCouldNeedAVariant) {
  const CountingCompiler one({named_sizes("a")}), two({named_sizes("a"), named_sizes("b")});
  EXPECT_TRUE(Session(model_of("m"), kOnnxRuntime(), one).is_fixed());
  EXPECT_FALSE(Session(model_of("m"), kOnnxRuntime(), two).is_fixed());
  EXPECT_TRUE(Session(model_of("m"), {.use_cache = false}, two).is_fixed());
}

TEST(Runner, FreesAContextOnlyOnceItHasBeenSeenIdleForLongEnough) {
  const CountingCompiler compiler;
  const std::shared_ptr<Runner> runner = Session(model_of("m"), {.use_cache = false}, compiler).latest();
  runner->run({});
  EXPECT_FALSE(runner->free_idle_contexts(std::chrono::hours(1)));
  EXPECT_TRUE(runner->free_idle_contexts({}));
  EXPECT_FALSE(runner->free_idle_contexts({}));
}

TEST(Guarded, TheChildOfAForkKeepsAFreeValueAndReplacesAHeldOne) {
  Guarded<int> unheld, held;
  *unheld.lock() = *held.lock() = 7;
  std::latch is_held(1), has_forked(1);
  const std::future<void> holder = std::async(std::launch::async, [&] {
    const auto lock = held.lock();
    is_held.count_down();
    has_forked.wait();
  });
  is_held.wait();
  const pid_t child = fork();
  if (child == 0) _exit(*unheld.lock() == 7 && *held.lock() == 0 ? 0 : 1);
  has_forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  holder.wait();
}

TEST(ProgressBar, AppearsAfterASecondAndIsRemovedAtTheEnd) {
  using std::chrono::milliseconds;
  EXPECT_EQ(progress_bar({"reading nodes", 1, 4, milliseconds(900)}), std::nullopt);
  EXPECT_EQ(progress_bar({"reading nodes", 1, 4, milliseconds(3200)}),
            "compiling, 3 s [#####---------------] reading nodes, 1 of 4");
  EXPECT_EQ(progress_bar({.elapsed = milliseconds(3300), .is_over = true}), "");
}

}  // namespace
}  // namespace pliant
