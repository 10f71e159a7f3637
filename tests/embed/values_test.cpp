#include "tests/embed/values_test.h"

#include <thread>

namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Values, BorrowOrCopyTheirNumbers) {
  const DLTensor x = x_;
  const Held borrowed = borrowing(x_), strided = borrowing({values_, {2}, {2}});
  const Held copied = made(pliant_value_copy_tensor, &x), list = sequence_value({borrowed});
  const Held copied_list = made(pliant_value_copy, list.get());
  EXPECT_EQ(pliant_value_kind(borrowed.get()), PLIANT_KIND_TENSOR);
  EXPECT_EQ(tensor_in(item_at(list, 0)).data, values_);
  values_[0] = 100;
  EXPECT_THAT(floats_in(copied), ElementsAre(1, 2, 3));
  EXPECT_THAT(floats_in(item_at(copied_list, 0)), ElementsAre(1, 2, 3));
  ASSERT_EQ(run_values({borrowed}), PLIANT_OK);
  EXPECT_THAT(floats_in(results_[0]), ElementsAre(110, 12, 13));
  ASSERT_EQ(run_values({strided}), PLIANT_OK);
  EXPECT_THAT(floats_in(results_[0]), ElementsAre(110, 13));
}

TEST_F(Values, ThatAreOutputsBorrowNothingAndOutliveTheContext) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  ASSERT_EQ(run_values({borrowing(x_), no_value()}), PLIANT_OK);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
  const Held sum = results_[0], before = results_[1];
  values_[0] = 100;
  open(example::add_step(), 1000);
  ASSERT_EQ(run_values({sum}), PLIANT_OK);
  open(example::add_step());
  EXPECT_THAT(floats_in(results_[0]), ElementsAre(21, 22, 23));
  EXPECT_THAT(floats_in(sum), ElementsAre(11, 12, 13));
  EXPECT_THAT(floats_in(before), ElementsAre(1, 2, 3));
}

TEST_F(Values, OfUnderEightBitsArePacked) {
  constexpr DLDataType kI4{kDLInt, 4, 1};
  open(example::identity(kI4));
  uint8_t packed[] = {0xe1, 0x43, 0x6f};
  ASSERT_EQ(run_values({borrowing({packed, {3}, {2}, kI4})}), PLIANT_OK);
  ASSERT_EQ(run_values({made(pliant_value_copy, results_[0].get())}), PLIANT_OK);
  EXPECT_THAT(elements<uint8_t>(tensor_in(results_[0]), 2), ElementsAre(0x31, 0x0f));
}

TEST_F(Values, KeepEveryByteOfAString) {
  open(example::identity(example::kString));
  const std::vector<std::string> texts = {"", std::string("a\0b", 3), "\xff caf\xc3\xa9", std::string(1000, 'x')};
  ASSERT_EQ(run_values({strings_value(texts, {2, 2})}), PLIANT_OK);
  EXPECT_EQ(pliant_value_kind(results_[0].get()), PLIANT_KIND_STRINGS);
  EXPECT_EQ(strings_in(results_[0]), texts);
  int32_t rank = 0;
  const int64_t* shape = nullptr;
  ASSERT_EQ(pliant_value_shape(results_[0].get(), &rank, &shape), PLIANT_OK);
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(2, 2));
  ASSERT_EQ(run_values({strings_value({}, {0, 3})}), PLIANT_OK);
  EXPECT_EQ(count_in(results_[0]), 0);
  const pliant_string empty{};
  EXPECT_THAT(strings_in(made(pliant_value_create_strings, &empty, 1, 0, nullptr)), ElementsAre(""));
  expect_failure(run({}), PLIANT_ERROR_UNSUPPORTED, "use pliant_run_values");
}

TEST_F(Values, OfSequencesGoBackInAndStayAsTheyWere) {
  open(example::append(kF32));
  ASSERT_EQ(run_values({sequence_value({}), borrowing(x_)}), PLIANT_OK);
  const Held first = results_[0];
  EXPECT_EQ(pliant_value_kind(results_[1].get()), PLIANT_KIND_SEQUENCE);
  EXPECT_EQ(count_in(results_[1]), 0);
  ASSERT_EQ(run_values({first, borrowing({nullptr, {0}})}), PLIANT_OK);
  EXPECT_EQ(count_in(first), 1);
  ASSERT_EQ(count_in(results_[0]), 2);
  EXPECT_THAT(floats_in(item_at(results_[0], 1)), IsEmpty());
  const Held item = item_at(results_[0], 0);
  results_[0].reset();
  EXPECT_THAT(floats_in(item), ElementsAre(1, 2, 3));
}

TEST_F(Values, OfOptionalsAreNoneOrTheirContent) {
  open(example::identity(example::kString, true));
  for (const std::vector<Held>& inputs : {std::vector<Held>(), {no_value()}}) {
    ASSERT_EQ(run_values(inputs), PLIANT_OK);
    EXPECT_EQ(pliant_value_kind(results_[0].get()), PLIANT_KIND_NONE);
  }
  ASSERT_EQ(run_values({strings_value({"a"}, {})}), PLIANT_OK);
  EXPECT_THAT(strings_in(results_[0]), ElementsAre("a"));
}

TEST_F(Values, MayBeSharedByThreads) {
  open(example::append(example::kString));
  const Held word = strings_value({"word"}, {}), list = sequence_value({word});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] {
      pliant_context* context = nullptr;
      ASSERT_EQ(pliant_context_create(model_, nullptr, 0, &context), PLIANT_OK);
      pliant_value* outputs[2] = {};
      EXPECT_EQ(pliant_run_values(context, handles_of({list, word}).data(), 2, outputs, 2), PLIANT_OK);
      pliant_context_free(context);
      EXPECT_EQ(count_in({outputs[0], pliant_value_free}), 2);
      EXPECT_EQ(count_in({outputs[1], pliant_value_free}), 1);
    });
}

TEST_F(Values, AreTheStateOfAStream) {
  open(example::append(kF32));
  const pliant_state_pair pair{"longer", "list"};
  pliant_stream* stream = nullptr;
  ASSERT_EQ(pliant_stream_create(model_, &pair, 1, &stream), PLIANT_OK);
  const Held x = borrowing(x_);
  expect_failure(pliant_stream_start_from_value(stream, "list", x.get()), PLIANT_ERROR_INPUT, "must be a sequence");
  expect_failure(pliant_stream_start_from_value(stream, "list", nullptr), PLIANT_ERROR_USAGE, "`value`");
  EXPECT_EQ(pliant_stream_start_from_value(stream, "list", sequence_value({x}).get()), PLIANT_OK);
  values_[0] = 100;
  EXPECT_EQ(run_values({x}, stream), PLIANT_OK);
  values_[0] = 200;
  EXPECT_EQ(run_values({no_value()}, stream), PLIANT_ERROR_INPUT);
  EXPECT_EQ(run_values({x}, stream), PLIANT_OK);
  pliant_stream_free(stream);
  ASSERT_EQ(count_in(results_[0]), 2);
  EXPECT_THAT(floats_in(item_at(results_[0], 0)), ElementsAre(1, 2, 3));
  EXPECT_THAT(floats_in(item_at(results_[0], 1)), ElementsAre(100, 2, 3));
}

TEST_F(Values, AreNotMadeFromNonsense) {
  const Held none = no_value(), list = sequence_value({}), x = borrowing(x_);
  pliant_value* value = none.get();
  const auto strings = [&](const pliant_string* texts, size_t count, int64_t size, int32_t rank = 1) {
    return pliant_value_create_strings(texts, count, rank, &size, &value);
  };
  const pliant_string good{"a", 1}, no_data{nullptr, 1}, negative{"a", SIZE_MAX};
  expect_failure(strings(&good, 1, 2), PLIANT_ERROR_USAGE, "the shape [2] has 2 elements, but 1 strings were given");
  EXPECT_EQ(value, nullptr);
  expect_failure(strings(&good, 1, -1), PLIANT_ERROR_INPUT, "negative size");
  expect_failure(strings(&good, 1, INT64_MAX), PLIANT_ERROR_LIMIT, "past the limit");
  expect_failure(strings(&good, 1, 1, -1), PLIANT_ERROR_INPUT, "rank -1");
  expect_failure(strings(nullptr, 1, 1), PLIANT_ERROR_USAGE, "`strings` must not be NULL");
  expect_failure(strings(&no_data, 1, 1), PLIANT_ERROR_USAGE, "string 0 has size 1, so its `data` must not be NULL");
  expect_failure(strings(&negative, 1, 1), PLIANT_ERROR_LIMIT, "a string's size");

  const auto after_x = [&](pliant_value* item, size_t count = 2) {
    pliant_value* items[] = {x.get(), item};
    return pliant_value_create_sequence(items, count, &value);
  };
  expect_failure(after_x(nullptr), PLIANT_ERROR_USAGE, "item 1 must not be NULL");
  expect_failure(after_x(none.get()), PLIANT_ERROR_USAGE, "item 1 must be a tensor, but is none");
  expect_failure(after_x(list.get()), PLIANT_ERROR_USAGE, "item 1 must be a tensor, but is a sequence");
  expect_failure(after_x(x.get(), SIZE_MAX), PLIANT_ERROR_LIMIT, "a sequence's length");
  expect_failure(pliant_value_create_sequence(nullptr, 1, &value), PLIANT_ERROR_USAGE, "`items`");

  const DLTensor without_data{nullptr, {kDLCPU, 0}, 0, kF32};
  expect_failure(pliant_value_borrow_tensor(&without_data, &value), PLIANT_ERROR_USAGE, "`data`");
  expect_failure(pliant_value_copy_tensor(nullptr, &value), PLIANT_ERROR_USAGE, "`tensor`");
  expect_failure(pliant_value_copy(nullptr, &value), PLIANT_ERROR_USAGE, "`value`");
  expect_failure(pliant_value_create_none(nullptr), PLIANT_ERROR_USAGE, "`value`");
}

TEST_F(Values, AreNotReadAsWhatTheyAreNot) {
  const Held none = no_value(), x = borrowing(x_), list = sequence_value({x}), word = strings_value({"a"}, {});
  const auto refused = [](pliant_status status, const char* cause) {
    expect_failure(status, PLIANT_ERROR_USAGE, cause);
  };
  DLTensor tensor;
  pliant_string text;
  pliant_value* item = nullptr;
  size_t count = 0;
  EXPECT_EQ(pliant_value_kind(nullptr), PLIANT_KIND_INVALID);
  refused(pliant_value_tensor(word.get(), &tensor), "must be a tensor of numbers, but is a tensor of strings");
  refused(pliant_value_tensor(nullptr, &tensor), "`value` must not be NULL");
  refused(pliant_value_tensor(x.get(), nullptr), "`tensor` must not be NULL");
  refused(pliant_value_string(x.get(), 0, &text), "must be a tensor of strings, but is a tensor of numbers");
  refused(pliant_value_string(word.get(), 1, &text), "there is no string 1: the tensor has 1");
  refused(pliant_value_item(x.get(), 0, &item), "must be a sequence");
  refused(pliant_value_item(list.get(), 1, &item), "there is no item 1: the sequence has 1");
  refused(pliant_value_count(none.get(), &count), "must be a tensor or a sequence, but is none");
  refused(pliant_value_shape(x.get(), nullptr, nullptr), "`rank` must not be NULL");
}

TEST_F(Values, ThatDoNotFitLeaveTheContextUsable) {
  open(example::append(kF32));
  const Held x = borrowing(x_), list = sequence_value({x}), word = strings_value({"a"}, {});
  expect_failure(run_values({x, x}), PLIANT_ERROR_INPUT, "\"list\": expected sequence<f32[...]>, found f32[3]");
  expect_failure(run_values({sequence_value({x, word}), x}), PLIANT_ERROR_INPUT, "in item 1, the element type");
  expect_failure(run_values({list, no_value()}), PLIANT_ERROR_INPUT, "\"x\" is missing");
  expect_failure(run_values({list, nullptr}), PLIANT_ERROR_USAGE, "input \"x\" must not be NULL");
  expect_failure(run_values({list, x, x}), PLIANT_ERROR_INPUT, "2 inputs, but was given 3");
  pliant_value* output = nullptr;
  expect_failure(pliant_run_values(context_, nullptr, 0, &output, 1), PLIANT_ERROR_USAGE, "2 outputs");
  expect_failure(pliant_run_values(context_, nullptr, 0, nullptr, 2), PLIANT_ERROR_USAGE, "`outputs`");
  expect_failure(pliant_run_values(nullptr, nullptr, 0, &output, 1), PLIANT_ERROR_USAGE, "`context`");
  ASSERT_EQ(run_values({list, x}), PLIANT_OK);
  EXPECT_EQ(count_in(results_[0]), 2);
}

}  // namespace
