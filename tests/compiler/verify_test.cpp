// Faults that a pass could bring in, and that no text can express. text_test.cpp has the others.
#include "compiler/ir/verify.h"

#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

class VerifyStructure : public testing::Test {
 protected:
  void SetUp() override {
    parse(R"(
      func @f(%x: f32[n]) {
        %a: f32[n] = map -%x[i0]  from "negate"
        %b: f32[n] = if n {
          %c: f32[n] = map %a[i0] * 2  from "double"
          yield %c
        } else {
          yield %x
        }  from "choose"
        return %b
      })",
          module);
    body = module.functions[0].body;
    arm = body->nodes[1]->regions[0];
  }

  std::string refusal() const {
    try {
      verify(module);
      return "accepted";
    } catch (const Error& error) {
      return error.what();
    }
  }

  Module module;
  Region *body = nullptr, *arm = nullptr;
};

TEST_F(VerifyStructure, AUseComesAfterItsDefinition) {
  std::swap(body->nodes[0], body->nodes[1]);
  EXPECT_EQ(refusal(), "double: map: it uses f32[n] before its definition");
}

TEST_F(VerifyStructure, AValueStaysInItsRegion) {
  body->yields = arm->yields;
  EXPECT_EQ(refusal(), module.sources[0] + ": it uses f32[n] outside the region that defines it");
}

TEST_F(VerifyStructure, ANodeStandsOnce) {
  body->nodes.push_back(body->nodes[0]);
  EXPECT_EQ(refusal(), "negate: map: a value is defined twice");
}

TEST_F(VerifyStructure, ANodeKnowsItsRegion) {
  arm->nodes[0]->parent = body;
  EXPECT_EQ(refusal(), "choose: if: a node belongs to another region");
}

TEST_F(VerifyStructure, OperandsAreWhatTheBodyLoads) {
  arm->nodes[0]->operands = body->parameters;
  EXPECT_EQ(refusal(), "double: map: its operands are not the tensors that its body loads");
}

}  // namespace
}  // namespace pliant
