#include "tests/embed/c_api_test.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "vm/core/error.h"

namespace pliant {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(CApi, DescribesTheSignature) {
  EXPECT_EQ(pliant_model_input_count(model_), 2);
  EXPECT_EQ(pliant_model_output_count(model_), 2);
  EXPECT_EQ(pliant_model_input(model_, 2), nullptr);
  const pliant_port *x = pliant_model_input(model_, 0), *step = pliant_model_input(model_, 1);
  EXPECT_STREQ(pliant_port_name(pliant_model_output(model_, 0)), "sum");
  EXPECT_STREQ(pliant_dtype_name(pliant_port_dtype(x)), "f32");
  EXPECT_EQ(pliant_port_rank(x), 1);
  EXPECT_EQ(pliant_port_size(x, 0), -1);
  EXPECT_STREQ(pliant_port_size_name(x, 0), "n");
  EXPECT_EQ(pliant_port_size(step, 0), 1);
  EXPECT_EQ(pliant_port_size(step, 1), -1);
  EXPECT_FALSE(pliant_port_has_default(x) || pliant_port_is_optional(x) || pliant_port_is_sequence(x));
  EXPECT_TRUE(pliant_port_has_default(step));

  size_t index = 0;
  EXPECT_EQ(pliant_model_find_input(model_, "step", &index), PLIANT_OK);
  EXPECT_EQ(index, 1);
  EXPECT_EQ(pliant_model_find_input(model_, "y", &index), PLIANT_ERROR_INPUT);
  EXPECT_THAT(pliant_last_error(), HasSubstr("x  f32[n]"));
}

TEST_F(CApi, TheHeaderHasTheLibrarysVersion) {
  EXPECT_EQ(pliant_version(),
            fmt::format("{}.{}.{}", PLIANT_VERSION_MAJOR, PLIANT_VERSION_MINOR, PLIANT_VERSION_PATCH));
}

TEST_F(CApi, TakesDefaultsAndItsOwnOutputs) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
  ASSERT_EQ(run({outputs_[0], {}}), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(21, 22, 23));
  ASSERT_EQ(run({outputs_[0], View{values_, {1}}}), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(22, 23, 24));
  EXPECT_THAT(elements(outputs_[1]), ElementsAre(21, 22, 23));
}

TEST_F(CApi, RefusesBadTensorsAndKeepsTheEarlierOutputs) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  const auto typed = [&](DLDataType dtype) { return run({View{values_, {3}, {}, dtype}}); };
  expect_failure(typed({kDLInt, 32, 1}), PLIANT_ERROR_INPUT, "input \"x\": expected f32[n], found i32[3]");
  expect_failure(typed({kDLComplex, 64, 1}), PLIANT_ERROR_INPUT, "input \"x\": DLPack's type {code 5, 64 bits");
  expect_failure(typed({kDLFloat, 32, 4}), PLIANT_ERROR_INPUT, "4 lanes");
  expect_failure(typed({kDLOpaqueHandle, 64, 1}), PLIANT_ERROR_UNSUPPORTED, "strings");
  expect_failure(run({{values_, {kDLCPU, 0}, -1, kF32}}), PLIANT_ERROR_INPUT, "rank -1");
  expect_failure(run({{values_, {kDLCPU, 0}, 1, kF32}}), PLIANT_ERROR_USAGE, "`shape` must not be NULL");
  expect_failure(run({{values_, {kDLCUDA, 0}, 0, kF32}}), PLIANT_ERROR_INPUT, "is on device type 2");
  expect_failure(run({View{values_, {-1}}}), PLIANT_ERROR_INPUT, "negative size");
  expect_failure(run({View{values_, std::vector<int64_t>(17, 1)}}), PLIANT_ERROR_LIMIT, "rank 17");
  expect_failure(run({View{values_, {3}, {INT64_MIN}}}), PLIANT_ERROR_INPUT, "strides");
  expect_failure(run({View{nullptr, {3}}}), PLIANT_ERROR_USAGE, "`data` must not be NULL");
  expect_failure(run({DLTensor{}}), PLIANT_ERROR_INPUT, "\"x\" is missing");
  expect_failure(run({x_, View{values_, {1}, {}, {}}}), PLIANT_ERROR_INPUT, "\"step\": DLPack's type {code 0, 0 bits");
  expect_failure(run({x_, x_, x_}), PLIANT_ERROR_INPUT, "2 inputs, but was given 3");
  const DLTensor x = x_;
  expect_failure(pliant_run(context_, &x, 1, outputs_, 1), PLIANT_ERROR_USAGE, "2 outputs");
  expect_failure(pliant_run(nullptr, &x, 1, outputs_, 2), PLIANT_ERROR_USAGE, "`context`");
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
  EXPECT_EQ(run({x_}), PLIANT_OK);
}

TEST_F(CApi, AFailedLoadGivesNoHandle) {
  pliant_model* model = model_;
  expect_failure(pliant_model_load("absent.pliant", 0, &model), PLIANT_ERROR_FILE, "absent.pliant");
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(pliant_model_load(nullptr, 0, &model), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_model_load("absent.pliant", 2, &model), PLIANT_ERROR_USAGE);

  const std::string bytes = example::unverifiable();
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model), PLIANT_ERROR_FILE);
}

TEST_F(CApi, TheCheckOfTheWeightsCanBeWaived) {
  std::string bytes = example::add_step();
  bytes.back() = 0;
  pliant_model* model = nullptr;
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model), PLIANT_ERROR_FILE);
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), PLIANT_LOAD_UNCHECKED_WEIGHTS, &model), PLIANT_OK);
  pliant_model_free(model);
}

TEST_F(CApi, LimitsHaveTheirOwnStatus) {
  open(example::add_step(), 1000);
  std::vector<float> many(1000);
  EXPECT_EQ(run({View{many.data(), {1000}}}), PLIANT_ERROR_LIMIT);
  EXPECT_EQ(run({x_}), PLIANT_OK);

  open(example::endless());
  EXPECT_EQ(pliant_context_set_timeout(context_, -1), PLIANT_ERROR_USAGE);
  ASSERT_EQ(pliant_context_set_timeout(context_, 0.001), PLIANT_OK);
  EXPECT_EQ(run({x_}), PLIANT_ERROR_TIMEOUT);
}

TEST_F(CApi, AnotherThreadCancelsARunButCannotShareItsContext) {
  open(example::endless());
  pliant_cancellation* cancellation = nullptr;
  ASSERT_EQ(pliant_cancellation_create(&cancellation), PLIANT_OK);
  ASSERT_EQ(pliant_context_set_cancellation(context_, cancellation), PLIANT_OK);
  std::jthread running([&] {
    pliant_status status = PLIANT_ERROR_USAGE;
    while (status == PLIANT_ERROR_USAGE) status = run({x_});  // The other thread may be having its turn.
    EXPECT_EQ(status, PLIANT_ERROR_CANCELLED);
  });
  while (pliant_context_set_timeout(context_, 60) == PLIANT_OK) std::this_thread::yield();
  EXPECT_THAT(pliant_last_error(), HasSubstr("in the middle of another call"));
  pliant_cancellation_set(cancellation, true);
  running.join();

  pliant_cancellation_set(cancellation, false);
  pliant_cancellation_free(cancellation);
  ASSERT_EQ(pliant_context_set_timeout(context_, 0.001), PLIANT_OK);
  EXPECT_EQ(run({x_}), PLIANT_ERROR_TIMEOUT);
}

TEST_F(CApi, TheChildOfAForkMayUseAContextThatWasRunning) {
  open(example::endless());
  pliant_cancellation* cancellation = nullptr;
  pliant_cancellation_create(&cancellation);
  pliant_context_set_cancellation(context_, cancellation);
  const std::jthread running([&] {
    while (run({x_}) == PLIANT_ERROR_USAGE) continue;
  });
  while (pliant_context_set_timeout(context_, 60) == PLIANT_OK) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) _exit(pliant_context_set_timeout(context_, 0.001) == PLIANT_OK ? run({x_}) : 0);
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), PLIANT_ERROR_TIMEOUT);
  pliant_cancellation_set(cancellation, true);
  pliant_cancellation_free(cancellation);
}

TEST_F(CApi, ReleasingMemoryFreesTheOutputsThatWereNotTaken) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  DLManagedTensorVersioned *taken = nullptr, *none = nullptr;
  ASSERT_EQ(pliant_context_take_output(context_, 0, &taken), PLIANT_OK);
  EXPECT_EQ(taken->dl_tensor.data, outputs_[0].data);
  expect_failure(pliant_context_take_output(context_, 0, &none), PLIANT_ERROR_USAGE, "taken already");
  ASSERT_EQ(pliant_context_release_memory(context_), PLIANT_OK);
  expect_failure(pliant_context_take_output(context_, 1, &none), PLIANT_ERROR_USAGE, "the context holds 0");
  ASSERT_EQ(run({View{values_ + 3, {3}}}), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(14, 15, 16));

  open(example::endless());
  EXPECT_EQ(taken->version.major, 1);
  EXPECT_THAT(elements(taken->dl_tensor), ElementsAre(11, 12, 13));
  taken->deleter(taken);
}

TEST_F(CApi, ContextsOutliveTheModelAndThePoolThatTheyShare) {
  pliant_pool* pool = nullptr;
  EXPECT_EQ(pliant_pool_create(-1, &pool), PLIANT_ERROR_USAGE);
  ASSERT_EQ(pliant_pool_create(2, &pool), PLIANT_OK);
  std::vector<pliant_context*> contexts(8);
  for (pliant_context*& context : contexts) {
    if (&context == &contexts[4]) open(example::add_step());  // The rest have another model.
    ASSERT_EQ(pliant_context_create(model_, pool, 0, &context), PLIANT_OK);
  }
  pliant_pool_free(pool);
  pliant_model_free(std::exchange(model_, nullptr));
  pliant_context_free(std::exchange(context_, nullptr));

  std::vector<std::jthread> threads;
  threads.reserve(contexts.size());
  for (pliant_context* context : contexts)
    threads.emplace_back([context, value = static_cast<float>(threads.size())] {
      EXPECT_STREQ(pliant_last_error(), "");
      std::vector<float> values(500'000, value);
      View view{values.data(), {std::ssize(values)}};
      DLTensor input = view, outputs[2];
      ASSERT_EQ(pliant_run(context, &input, 1, outputs, 2), PLIANT_OK);
      EXPECT_TRUE(elements(outputs[0]) == std::vector<float>(values.size(), value + 10));
      pliant_context_free(context);
    });
}

TEST_F(CApi, ItsStatusesAreThoseOfTheRuntime) {
  using enum ErrorCode;
  const std::pair<pliant_status, ErrorCode> statuses[] = {{PLIANT_ERROR_USAGE, usage},
                                                          {PLIANT_ERROR_FILE, file},
                                                          {PLIANT_ERROR_MODEL, model},
                                                          {PLIANT_ERROR_UNSUPPORTED, unsupported},
                                                          {PLIANT_ERROR_UNKNOWN_RANK, unknown_rank},
                                                          {PLIANT_ERROR_INPUT, input},
                                                          {PLIANT_ERROR_RUN, ErrorCode::run},
                                                          {PLIANT_ERROR_LIMIT, limit},
                                                          {PLIANT_ERROR_TIMEOUT, timeout},
                                                          {PLIANT_ERROR_CANCELLED, cancelled},
                                                          {PLIANT_ERROR_INTERNAL, internal}};
  for (const auto& [status, code] : statuses) EXPECT_EQ(status, static_cast<int>(code));
}

}  // namespace
}  // namespace pliant
