#include <gmock/gmock.h>

#include <bit>

#include "tests/ops/steps.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

class Description : public testing::Test {
 protected:
  using enum Operation;

  // Checks the steps written so far, and starts again.
  void expect_refusal(const char* reason) {
    EXPECT_THAT([&] { verify(s, 2); },
                testing::Throws<Error>(AllOf(testing::Property(&Error::code, ErrorCode::file),
                                             testing::Property(&Error::what, testing::HasSubstr(reason)))));
    s = {};
  }

  Steps s;
};

TEST_F(Description, NamesOperationsAndTheirTypes) {
  for (const OperationInfo& row : kOperations) EXPECT_EQ(operation_named(row.name), row.operation);
  EXPECT_EQ(operation_named("frobnicate"), std::nullopt);
  EXPECT_TRUE(accepts(max, DType::boolean) && accepts(bit_and, DType::boolean) && accepts(add, DType::u8));
  EXPECT_FALSE(accepts(add, DType::boolean) || accepts(bit_and, DType::f32) || accepts(exp, DType::i32));
  EXPECT_FALSE(accepts(floor_div, DType::f64) || accepts(load, DType::f16) || accepts(load, DType::string));
}

TEST_F(Description, Prints) {
  const uint32_t scale = s.constant(0.5F);
  s.constant(int8_t{-3});
  s.store(1, s.range_loop(kVectorLoop), scale);
  s.end_loop();
  verify(s, 2);
  EXPECT_EQ(to_string(s),
            "%0 = constant f32 0.5\n"
            "%1 = constant i8 -3\n"
            "%2 = range_loop i64 vector\n"
            "  %3 = argument i64 #1\n"
            "  store f32 %3, %2, %0\n"
            "end_loop\n");
}

TEST_F(Description, RefusesBadFields) {
  s.add(std::bit_cast<Operation>(uint8_t{200}), DType::f32);
  expect_refusal("operation 200 is unknown");
  s.add(constant, std::bit_cast<DType>(uint8_t{14}));
  expect_refusal("type 14 is unknown");
  s.argument(2);
  expect_refusal("must be in [0, 2), not 2");
  s.argument(-1);
  expect_refusal("must be in [0, 2), not -1");
  s.range_loop(2);
  expect_refusal("immediate of range_loop");
  s.add(check_index, DType::i64, {s.integer(0), s.integer(1)}, INT32_MAX);
  expect_refusal("immediate of check_index");
  s(neg, {s.integer(0), s.integer(1)});
  expect_refusal("neg has no operand 1");
  s.steps.resize(kMaxKernelSteps + 1, {constant, DType::i64});
  expect_refusal("65537 steps");
}

TEST_F(Description, RefusesWrongTypes) {
  s.add(constant, DType::f16);
  expect_refusal("constant does not accept f16");
  s(exp, {s.integer(1)});
  expect_refusal("exp does not accept i64");
  s(add, {s.constant(1.0), s.constant(1.0F)});
  expect_refusal("operand 0 of add must be f32, not f64");
  s(less, {s.integer(1), s.integer(2)});
  expect_refusal("less gives bool, not i64");
  s.add(less, DType::boolean, {s.integer(1), s.constant(2)});
  expect_refusal("operand 1 of less must be i64, not i32");
  s(select, {s.integer(1), s.integer(2), s.integer(3)});
  expect_refusal("operand 0 of select must be bool");
  s.load(DType::f32, 0, s.constant(1));
  expect_refusal("operand 1 of load must be i64");
  s.add(store, DType::f32, {s.argument(0), s.integer(0), s.constant(1.0)});
  expect_refusal("operand 2 of store must be f32");
  s.add(bitcast, DType::f32, {s.integer(1)});
  expect_refusal("the bits of i64 cannot be taken as f32");
  s.add(bitcast, DType::u8, {s.constant(true)});
  expect_refusal("the bits of bool");
}

TEST_F(Description, RefusesValuesThatAreNotVisible) {
  s.add(neg, DType::i64, {0});
  expect_refusal("step 0: %0 is not a value");
  s.add(neg, DType::i64, {1000});
  expect_refusal("%1000 is not a value");
  s(neg, {s.store(0, s.integer(0), s.integer(0))});
  expect_refusal("%3 is not a value");
  s(neg, {s(reduce_sum, {s.range_loop()})});
  expect_refusal("%1 is not a value");

  const uint32_t index = s.range_loop();
  s.end_loop();
  s(neg, {index});
  expect_refusal("%0 is not a value");

  const uint32_t inner_sum = s(reduce_sum, {s.loop(s.range_loop())});
  s.end_loop();
  s(neg, {inner_sum});
  s.end_loop();
  verify(s, 2);
  s(neg, {inner_sum});
  expect_refusal("step 6: %2 is not a value");
}

TEST_F(Description, RefusesBadNesting) {
  s.end_loop();
  expect_refusal("no loop to end");
  s.range_loop();
  expect_refusal("never closed");
  s(reduce_sum, {s.integer(1)});
  expect_refusal("outside every loop");
  s.range_loop(), s.end_loop(), s.range_loop();
  expect_refusal("only one range_loop");
  s.loop(s.integer(1)), s.range_loop();
  expect_refusal("at the top level");
  s.range_loop(kVectorLoop), s.loop(s.integer(1)), s.loop(s.integer(1), kVectorLoop);
  expect_refusal("a vector loop is inside another");
  for (size_t depth = 0; depth <= kMaxKernelLoopDepth; ++depth) s.loop(s.integer(1));
  expect_refusal("step 129: loops are nested more than 64 deep");
}

TEST_F(Description, ExtentsAndAddressesAreTheSameForAllLanes) {
  s.loop(s(neg, {s.range_loop(kVectorLoop)}));
  expect_refusal("extent must be the same");
  s.add(load, DType::f32, {s.range_loop(kVectorLoop), s.integer(0)});
  expect_refusal("address must be the same");

  const uint32_t lane = s.range_loop(kVectorLoop);
  s.loop(s.integer(2));
  const uint32_t sum_in_lane = s(reduce_sum, {lane});
  s.end_loop();
  s.loop(sum_in_lane);
  expect_refusal("extent must be the same");

  const uint32_t sum_of_lanes = s(reduce_sum, {s.range_loop(kVectorLoop)});
  s.end_loop();
  s.loop(sum_of_lanes, kVectorLoop);
  s.end_loop();
  EXPECT_NO_THROW(verify(s, 0));
}

}  // namespace
}  // namespace pliant
