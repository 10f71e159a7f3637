#include "tests/embed/values_test.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class RunMany : public Values {
 protected:
  struct Run {
    pliant_value* input;
    pliant_stream* stream = nullptr;
    pliant_value* outputs[2] = {};
  };

  // Keeps each item's first output in `firsts_`.
  pliant_status run_many(std::vector<Run> runs) {
    items_.clear();
    for (Run& run : runs) items_.push_back({run.stream, &run.input, 1, run.outputs, run.stream ? 1U : 2U, {}, {}});
    const pliant_status status = pliant_run_many(context_, items_.data(), items_.size());
    firsts_.clear();
    for (const Run& run : runs) {
      firsts_.emplace_back(run.outputs[0], pliant_value_free);
      pliant_value_free(run.outputs[1]);
    }
    return status;
  }

  std::vector<pliant_item> items_;
  std::vector<Held> firsts_;
};

TEST_F(RunMany, AnItemFailsAlone) {
  const Held three = borrowing(x_), two = borrowing({values_, {2}}), word = strings_value({"a"}, {});
  expect_failure(run_many({{three.get()}, {word.get()}, {two.get()}}), PLIANT_ERROR_INPUT, "item 1: ");
  EXPECT_THAT(floats_in(firsts_[0]), ElementsAre(11, 12, 13));
  EXPECT_THAT(floats_in(firsts_[2]), ElementsAre(11, 12));
  EXPECT_EQ(firsts_[1], nullptr);
  EXPECT_EQ(items_[1].status, PLIANT_ERROR_INPUT);
  EXPECT_THAT(items_[1].message, HasSubstr("\"x\""));
  EXPECT_EQ(items_[2].status, PLIANT_OK);
  EXPECT_STREQ(items_[2].message, "");
}

TEST_F(RunMany, AdvancesEachStreamOnce) {
  constexpr pliant_state_pair kPair{.output = "sum", .input = "x"};
  pliant_stream* stream = nullptr;
  ASSERT_EQ(pliant_stream_create(model_, &kPair, 1, &stream), PLIANT_OK);
  const DLTensor first = x_;
  ASSERT_EQ(pliant_stream_start_from(stream, "x", &first), PLIANT_OK);
  const Held one = borrowing({values_, {1}});
  expect_failure(run_many({{one.get(), stream}, {one.get(), stream}}), PLIANT_ERROR_USAGE, "item 1: ");
  ASSERT_EQ(run_many({{one.get(), stream}}), PLIANT_OK);
  EXPECT_THAT(floats_in(firsts_[0]), ElementsAre(2, 3, 4));
  pliant_stream_free(stream);
}

TEST_F(RunMany, ACallThatFailsAsAWholeFailsEachItem) {
  pliant_item item{};
  EXPECT_EQ(pliant_run_many(context_, nullptr, 0), PLIANT_OK);
  expect_failure(pliant_run_many(context_, nullptr, 1), PLIANT_ERROR_USAGE, "`items`");
  expect_failure(pliant_run_many(nullptr, &item, 1), PLIANT_ERROR_USAGE, "`context`");
  EXPECT_EQ(item.status, PLIANT_ERROR_USAGE);
}

}  // namespace
