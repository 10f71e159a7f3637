#include <functional>

#include "tests/embed/values_test.h"

namespace {

using testing::ElementsAre;

// Runs example::relay, whose import `body_` serves.
class ValueFunction : public Values {
 protected:
  ValueFunction() { pliant_linker_create(&linker_); }
  ~ValueFunction() override { pliant_linker_free(linker_); }

  void load(DLDataType dtype, bool is_sequence) {
    CApi::TearDown();
    const std::string bytes = example::relay(dtype, is_sequence);
    ASSERT_EQ(pliant_linker_load_bytes(linker_, bytes.data(), bytes.size(), nullptr, 0, &model_), PLIANT_OK);
    ASSERT_EQ(pliant_context_create(model_, nullptr, 0, &context_), PLIANT_OK);
  }

  void serve(DLDataType dtype, bool is_sequence) {
    const auto function = [](pliant_call* call, const pliant_value* const* inputs, size_t count, void* test) {
      EXPECT_EQ(count, 1);
      return static_cast<ValueFunction*>(test)->body_(call, Held(Held(), inputs[0]));
    };
    ASSERT_EQ(pliant_linker_add_value_function(linker_, "Relay", function, this), PLIANT_OK);
    load(dtype, is_sequence);
  }

  pliant_linker* linker_ = nullptr;
  std::function<pliant_status(pliant_call*, const Held&)> body_;
  const Held label_ = strings_value({"label"}, {});
};

TEST_F(ValueFunction, SeesTheElementsOfInputsAndOfEarlierOutputs) {
  serve(kF32, true);
  const void* seen = nullptr;
  body_ = [&](pliant_call* call, const Held& x) {
    seen = tensor_in(item_at(x, 0)).data;
    float own[] = {7, 8};
    const pliant_status status = pliant_call_set_output(call, 0, sequence_value({borrowing({own, {2}})}).get());
    own[0] = 0;
    return status;
  };
  ASSERT_EQ(run_values({sequence_value({borrowing(x_)}), label_}), PLIANT_OK);
  EXPECT_EQ(seen, values_);
  const Held first = results_[0];
  EXPECT_THAT(floats_in(item_at(first, 0)), ElementsAre(7, 8));
  ASSERT_EQ(run_values({first, label_}), PLIANT_OK);
  EXPECT_EQ(seen, tensor_in(item_at(first, 0)).data);
}

TEST_F(ValueFunction, TakesAndGivesZeroBytesAndNone) {
  serve(example::kString, false);
  const std::string text("a\0b", 3);
  body_ = [&](pliant_call* call, const Held& x) {
    EXPECT_THAT(strings_in(made(pliant_call_attribute_value, call, "label")), ElementsAre(text));
    EXPECT_EQ(pliant_value_kind(made(pliant_call_attribute_value, call, "x").get()), PLIANT_KIND_NONE);
    EXPECT_EQ(pliant_call_attribute(call, "label")->data, nullptr);
    return pliant_call_set_output(call, 0, x.get());
  };
  const Held value = strings_value({text}, {1});
  ASSERT_EQ(run_values({value, value}), PLIANT_OK);
  EXPECT_THAT(strings_in(results_[0]), ElementsAre(text));
  ASSERT_EQ(run_values({no_value(), value}), PLIANT_OK);
  EXPECT_EQ(pliant_value_kind(results_[0].get()), PLIANT_KIND_NONE);
}

TEST_F(ValueFunction, GivesWhicheverOutputCameLast) {
  constexpr DLDataType kU4{kDLUInt, 4, 1};
  serve(kU4, false);
  for (const bool sets_last : {false, true}) {
    body_ = [&](pliant_call* call, const Held& x) {
      EXPECT_STREQ(*static_cast<const char**>(pliant_call_attribute(call, "label")->data), "label");
      EXPECT_EQ(pliant_call_set_output(call, 0, x.get()), PLIANT_OK);
      const int64_t size = 2;
      void* data = nullptr;
      if (const pliant_status status = pliant_call_output(call, 0, kU4, 1, &size, &data)) return status;
      *static_cast<uint8_t*>(data) = 0x43;
      return sets_last ? pliant_call_set_output(call, 0, x.get()) : pliant_status{PLIANT_OK};
    };
    uint8_t packed = 0x21;
    ASSERT_EQ(run_values({borrowing({&packed, {2}, {}, kU4}), label_}), PLIANT_OK);
    EXPECT_THAT(elements<uint8_t>(tensor_in(results_[0]), 1), ElementsAre(sets_last ? 0x21 : 0x43));
  }
}

TEST_F(ValueFunction, FailsTheRunWithEachFault) {
  serve(kF32, true);
  const Held list = sequence_value({});
  const auto giving = [&](size_t index, const Held& value) {
    body_ = [=](pliant_call* call, const Held&) { return pliant_call_set_output(call, index, value.get()); };
    return run_values({list, label_});
  };
  expect_failure(giving(1, list), PLIANT_ERROR_RUN, "example.Relay failed: there is no output 1");
  expect_failure(giving(0, nullptr), PLIANT_ERROR_RUN, "`value` must not be NULL");
  expect_failure(giving(0, label_), PLIANT_ERROR_RUN, "it must be a sequence");
  EXPECT_EQ(giving(0, list), PLIANT_OK);
  expect_failure(pliant_call_set_output(nullptr, 0, list.get()), PLIANT_ERROR_USAGE, "`call`");
  expect_failure(pliant_linker_add_value_function(linker_, "other", nullptr, nullptr), PLIANT_ERROR_USAGE,
                 "`function`");
}

TEST_F(ValueFunction, IsNeededToTakeASequenceButNotToGiveOne) {
  const auto function = [](pliant_call* call, const DLTensor*, size_t, void*) {
    return pliant_call_set_output(call, 0, sequence_value({made(pliant_call_attribute_value, call, "label")}).get());
  };
  ASSERT_EQ(pliant_linker_add_function(linker_, "Relay", function, nullptr), PLIANT_OK);
  load(example::kString, true);
  expect_failure(run_values({sequence_value({}), label_}), PLIANT_ERROR_RUN,
                 "only a function from pliant_linker_add_value_function can take a sequence");
  ASSERT_EQ(run_values({no_value(), label_}), PLIANT_OK);
  EXPECT_THAT(strings_in(item_at(results_[0], 0)), ElementsAre("label"));
}

}  // namespace
