#include <cstring>

#include "tests/embed/c_api_test.h"

namespace {

using testing::ElementsAre;
using Tensors = CApi;
using Buffers = CApi;

TEST_F(Tensors, HaveTheTypesOfDlpacksHeader) {
  const std::pair<const char*, DLDataType> types[] = {
      {"f16", {2, 16, 1}},        {"f32", {2, 32, 1}},      {"f64", {2, 64, 1}},        {"bf16", {4, 16, 1}},
      {"i2", {0, 2, 1}},          {"i4", {0, 4, 1}},        {"i8", {0, 8, 1}},          {"i16", {0, 16, 1}},
      {"i32", {0, 32, 1}},        {"i64", {0, 64, 1}},      {"u2", {1, 2, 1}},          {"u4", {1, 4, 1}},
      {"u8", {1, 8, 1}},          {"u16", {1, 16, 1}},      {"u32", {1, 32, 1}},        {"u64", {1, 64, 1}},
      {"bool", {6, 8, 1}},        {"f8e4m3fn", {10, 8, 1}}, {"f8e4m3fnuz", {11, 8, 1}}, {"f8e5m2", {12, 8, 1}},
      {"f8e5m2fnuz", {13, 8, 1}}, {"f8e8m0", {14, 8, 1}},   {"f4e2m1", {17, 4, 1}},     {"string", {3, 64, 1}}};
  for (const auto& [name, dtype] : types) EXPECT_STREQ(pliant_dtype_name(dtype), name);
  for (const DLDataType lacking : {DLDataType{}, {kDLComplex, 64, 1}, {kDLFloat8_e4m3, 8, 1}, {kDLFloat, 32, 2}})
    EXPECT_EQ(pliant_dtype_name(lacking), nullptr);
}

TEST_F(Tensors, MayHaveAnyStridesOffsetAndAlignment) {
  open(example::identity(kF32));
  const auto read = [&](View view, int64_t count) {
    EXPECT_EQ(run({view}), PLIANT_OK) << pliant_last_error();
    return elements(outputs_[0], count);
  };
  EXPECT_THAT(read({values_, {2, 3}, {1, 2}}, 6), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(read({values_, {2, 2}, {-3, -1}, kF32, 20}, 4), ElementsAre(6, 5, 3, 2));
  EXPECT_THAT(read({values_, {2, 1, 2}, {1, INT64_MAX, 0}}, 4), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(read({values_, {2, 2, 2}, {1, 2, 1}}, 8), ElementsAre(1, 2, 3, 4, 2, 3, 4, 5));
  EXPECT_THAT(read({values_, {}, {}, kF32, 4}, 1), ElementsAre(2));
  alignas(float) char shifted[9];
  std::memcpy(shifted + 1, values_, 8);
  EXPECT_THAT(read({shifted + 1, {2}}, 2), ElementsAre(1, 2));
}

TEST_F(Tensors, LeaveWithStridesAndWithoutDataIfEmpty) {
  open(example::identity(kF32));
  ASSERT_EQ(run({View{values_, {1, 2, 3}}}), PLIANT_OK);
  EXPECT_THAT(std::vector(outputs_[0].strides, outputs_[0].strides + outputs_[0].ndim), ElementsAre(6, 3, 1));
  EXPECT_EQ(outputs_[0].device.device_type, kDLCPU);
  ASSERT_EQ(run({View{nullptr, {0, 3}}}), PLIANT_OK);
  EXPECT_EQ(outputs_[0].data, nullptr);
  EXPECT_EQ(outputs_[0].shape[1], 3);
}

TEST_F(Tensors, OfUnderEightBitsArePackedFromTheLowestBit) {
  constexpr DLDataType kI4{kDLInt, 4, 1};
  open(example::identity(kI4));
  uint8_t packed[] = {0xe1, 0x43, 0x6f}, room[] = {0x77, 0x77};
  ASSERT_EQ(run({View{packed, {3}, {2}, kI4}}), PLIANT_OK);
  EXPECT_THAT(elements<uint8_t>(outputs_[0], 2), ElementsAre(0x31, 0x0f));
  ASSERT_EQ(run({View{packed, {3}, {}, kI4}}, {View{room, {4}, {}, kI4}}), PLIANT_OK);
  EXPECT_THAT(room, ElementsAre(0xe1, 0x73));
}

TEST_F(Tensors, OfAllZerosAreEmptyOptionals) {
  open(example::identity(kF32, true));
  ASSERT_EQ(run({x_}), PLIANT_OK);
  ASSERT_EQ(run({DLTensor{}}, {x_}), PLIANT_OK);
  EXPECT_EQ(outputs_[0].dtype.bits, 0);
  DLManagedTensorVersioned* taken = nullptr;
  EXPECT_EQ(pliant_context_take_output(context_, 0, &taken), PLIANT_OK);
  EXPECT_EQ(taken, nullptr);
}

TEST_F(Buffers, ThatAreDenseNeedOnlyRoom) {
  float room[4] = {};
  ASSERT_EQ(run({x_}, {View{room, {2, 2}}}), PLIANT_OK);
  EXPECT_THAT(room, ElementsAre(11, 12, 13, 0));
  EXPECT_EQ(outputs_[0].data, room);
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
  EXPECT_THAT(elements(outputs_[1]), ElementsAre(1, 2, 3));
}

TEST_F(Buffers, MayBeStridedOrInputs) {
  ASSERT_EQ(run({x_}, {x_, View{values_ + 5, {3}, {-1}}}), PLIANT_OK);
  EXPECT_THAT(values_, ElementsAre(11, 12, 13, 3, 2, 1));
}

TEST_F(Buffers, StayAsTheyWereUnlessAllFit) {
  float first[3] = {}, second[8] = {};
  expect_failure(run({x_}, {View{first, {3}}, View{second, {2}}}), PLIANT_ERROR_BUFFER_SIZE,
                 "output \"before\" is f32[3], which is 3 elements, but its buffer has room for 2");
  EXPECT_THAT(elements(outputs_[0]), ElementsAre(11, 12, 13));
  expect_failure(run({x_}, {View{first, {3}}, View{second, {4}, {2}}}), PLIANT_ERROR_BUFFER_SIZE, "the shape [4]");
  expect_failure(run({x_}, {View{first, {3}}, View{second, {3}, {}, {kDLInt, 32, 1}}}), PLIANT_ERROR_BUFFER,
                 "\"before\": it must hold f32, but holds i32");
  expect_failure(run({x_}, {View{first, {3}}, outputs_[1]}), PLIANT_ERROR_BUFFER, "would free");
  EXPECT_THAT(first, testing::Each(0));
  EXPECT_THAT(second, testing::Each(0));
}

}  // namespace
