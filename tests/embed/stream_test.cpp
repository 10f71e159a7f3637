#include <utility>

#include "tests/embed/c_api_test.h"

namespace {

using testing::ElementsAre;

// Each run adds `step` to the state, and gives what that was before.
class CStream : public CApi {
 protected:
  void SetUp() override {
    CApi::SetUp();
    ASSERT_EQ(pliant_stream_create(model_, &kPair, 1, &stream_), PLIANT_OK) << pliant_last_error();
    const DLTensor first = x_;
    ASSERT_EQ(pliant_stream_start_from(stream_, "x", &first), PLIANT_OK) << pliant_last_error();
  }
  ~CStream() override { pliant_stream_free(stream_); }

  std::vector<float> next(pliant_stream* stream) {
    const pliant_status status = pliant_stream_run(stream, context_, nullptr, 0, outputs_, 1);
    return status == PLIANT_OK ? elements(outputs_[0]) : std::vector<float>();
  }

  static constexpr pliant_state_pair kPair{.output = "sum", .input = "x"};
  pliant_stream* stream_ = nullptr;
};

TEST_F(CStream, HidesItsStateAndCarriesIt) {
  EXPECT_EQ(pliant_stream_input_count(stream_), 1);
  EXPECT_EQ(pliant_stream_output_count(stream_), 1);
  EXPECT_STREQ(pliant_port_name(pliant_stream_input(stream_, 0)), "step");
  EXPECT_STREQ(pliant_port_name(pliant_stream_output(stream_, 0)), "before");
  values_[0] = 100;  // The stream has a copy.
  EXPECT_THAT(next(stream_), ElementsAre(1, 2, 3));
  EXPECT_THAT(next(stream_), ElementsAre(11, 12, 13));
  ASSERT_EQ(pliant_stream_reset(stream_), PLIANT_OK);
  EXPECT_THAT(next(stream_), ElementsAre(1, 2, 3));
}

TEST_F(CStream, ForksSavesAndRestores) {
  next(stream_);
  pliant_stream* copy = nullptr;
  void* bytes = nullptr;
  size_t size = 0;
  ASSERT_EQ(pliant_stream_fork(stream_, &copy), PLIANT_OK);
  ASSERT_EQ(pliant_stream_save(stream_, &bytes, &size), PLIANT_OK);
  next(stream_);
  EXPECT_THAT(next(copy), ElementsAre(11, 12, 13));
  EXPECT_NE(pliant_stream_restore(stream_, bytes, size - 1), PLIANT_OK);
  EXPECT_THAT(next(stream_), ElementsAre(21, 22, 23));
  EXPECT_EQ(pliant_stream_restore(stream_, bytes, size), PLIANT_OK);
  EXPECT_THAT(next(stream_), ElementsAre(11, 12, 13));
  pliant_bytes_free(bytes);
  pliant_stream_free(copy);
}

TEST_F(CStream, AdvancesOnlyWithSuccess) {
  View small{values_, {2}};
  const DLTensor two = small;
  EXPECT_EQ(pliant_stream_run(stream_, context_, &two, 1, outputs_, 1), PLIANT_ERROR_INPUT);
  EXPECT_EQ(pliant_stream_run_into(stream_, context_, nullptr, 0, &two, outputs_, 1), PLIANT_ERROR_BUFFER_SIZE);
  EXPECT_THAT(next(stream_), ElementsAre(1, 2, 3));
}

TEST_F(CStream, RunsWithoutAContextOnceItIsPrepared) {
  expect_failure(pliant_stream_run(stream_, nullptr, nullptr, 0, outputs_, 1), PLIANT_ERROR_USAGE, "unless the stream");
  next(stream_);
  ASSERT_EQ(pliant_stream_prepare(stream_, nullptr, 0), PLIANT_OK) << pliant_last_error();
  expect_failure(pliant_stream_run(stream_, context_, nullptr, 0, outputs_, 1), PLIANT_ERROR_USAGE, "must be NULL");
  pliant_value* value = nullptr;
  expect_failure(pliant_stream_run_values(stream_, nullptr, nullptr, 0, &value, 1), PLIANT_ERROR_USAGE, "values are");
  ASSERT_EQ(pliant_stream_run(stream_, nullptr, nullptr, 0, outputs_, 1), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
}

TEST_F(CStream, StaysPreparedThroughFailures) {
  ASSERT_EQ(pliant_stream_prepare(stream_, nullptr, 0), PLIANT_OK) << pliant_last_error();
  View small{values_, {2}};
  const DLTensor two = small;
  EXPECT_EQ(pliant_stream_prepare(stream_, &two, 1), PLIANT_ERROR_INPUT);
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(pliant_stream_run(stream_, nullptr, &two, 1, outputs_, 1), PLIANT_ERROR_INPUT);
    EXPECT_EQ(pliant_stream_run_into(stream_, nullptr, nullptr, 0, &two, outputs_, 1), PLIANT_ERROR_BUFFER_SIZE);
  }
  const int64_t after_failures = pliant_stream_late_allocations(stream_);
  ASSERT_EQ(pliant_stream_run(stream_, nullptr, nullptr, 0, outputs_, 1), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(1, 2, 3));
  EXPECT_EQ(pliant_stream_late_allocations(stream_), after_failures);
}

TEST_F(CStream, HasForksThatOutliveItsPreparedMemory) {
  ASSERT_EQ(pliant_stream_prepare(stream_, nullptr, 0), PLIANT_OK) << pliant_last_error();
  std::array<pliant_stream*, 100> forks{};
  for (pliant_stream*& fork : forks) {
    ASSERT_EQ(pliant_stream_run(stream_, nullptr, nullptr, 0, outputs_, 1), PLIANT_OK);
    ASSERT_EQ(pliant_stream_fork(stream_, &fork), PLIANT_OK);
  }
  EXPECT_EQ(pliant_stream_late_allocations(stream_), 0);
  pliant_stream_free(std::exchange(stream_, nullptr));
  for (float sum = 0; pliant_stream* fork : forks) {
    sum += 10;
    EXPECT_THAT(next(fork), ElementsAre(sum + 1, sum + 2, sum + 3));
    pliant_stream_free(fork);
  }
}

TEST_F(CStream, RefusesWrongNamesAndOtherModels) {
  pliant_stream* stream = nullptr;
  const pliant_state_pair unknown{"total", "x"};
  expect_failure(pliant_stream_create(model_, &unknown, 1, &stream), PLIANT_ERROR_USAGE, "no output named \"total\"");
  expect_failure(pliant_stream_create(model_, nullptr, 0, &stream), PLIANT_ERROR_USAGE, "a stream needs state");
  open(example::add_step());
  expect_failure(pliant_stream_run(stream_, context_, nullptr, 0, outputs_, 1), PLIANT_ERROR_USAGE, "different models");
}

}  // namespace
