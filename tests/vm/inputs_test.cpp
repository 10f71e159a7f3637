#include <gmock/gmock.h>

#include "tests/vm/programs.h"

namespace pliant {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

// Returns its inputs. A default is constant 0.
Context echo(const std::vector<Port>& ports) {
  const int count = std::ssize(ports);
  std::vector<Word> instruction = {Opcode::ret, count};
  for (int i = 0; i < count; ++i) instruction.emplace_back(i);
  const Function function{
      .inputs = ports, .outputs = ports, .object_count = static_cast<uint32_t>(count), .code = words_of({instruction})};
  return Context(executable_of({.functions = {function}, .constants = {tensor_of({4, 5})}}));
}

std::string refusal_of(const std::vector<Port>& ports, const std::vector<Datum>& inputs) {
  return failure_of(ErrorCode::input, [&] { echo(ports).run(inputs); });
}

Tensor floats(const Integers& shape) {
  return Tensor::of(DType::f32, shape, std::vector<float>(count_elements(shape)));
}

const std::vector<Extent> kBatchBy3 = {{.name = "batch"}, {.size = 3}};
const Port kLeft{.name = "left", .shape = kBatchBy3}, kRight{.name = "right", .shape = kBatchBy3};

TEST(Inputs, AMismatchSaysWhatWasExpectedAndFound) {
  const std::pair<Datum, std::string> refusals[] = {
      {tensor_of({1}), "i64[1]: the element type must be f32, not i64"},
      {floats({3}), "f32[3]: the rank must be 2, not 1"},
      {floats({2, 4}), "f32[2, 4]: axis 1 must have size 3, not 4"},
      {Sequence({floats({}), floats({})}), "a sequence of 2 tensors: it must be a tensor"},
  };
  for (const auto& [input, message] : refusals)
    EXPECT_EQ(refusal_of({kLeft}, {input}), "input \"left\": expected f32[batch, 3], found " + message);
}

TEST(Inputs, AWrongCountListsTheInputs) {
  EXPECT_EQ(refusal_of({kLeft, kRight}, {floats({2, 3})}),
            "input \"right\" is missing\n  its inputs:\n    left  f32[batch, 3]\n    right  f32[batch, 3]");
  EXPECT_EQ(refusal_of({}, {floats({})}), "the model takes 0 input(s), but got 1\n  it has no inputs");
}

TEST(Inputs, AClashNamesBothAndTheWayOut) {
  EXPECT_EQ(refusal_of({kLeft, kRight}, {floats({2, 3}), floats({1, 3})}),
            "the size \"batch\" is 2 on axis 0 of input \"left\", but 1 on axis 0 of input \"right\"\n"
            "  if they may differ, compile with --shape right=?,3 (shapes= in Python)");
}

TEST(Inputs, TheItemsOfASequenceAreCheckedButShareNoSize) {
  const Port items{.name = "items", .shape = kBatchBy3, .is_sequence = true};
  EXPECT_THAT(refusal_of({items}, {floats({2, 3})}), EndsWith("it must be a sequence"));
  EXPECT_THAT(refusal_of({items}, {Sequence({floats({2, 3}), floats({2, 4})})}),
              EndsWith("in item 1, axis 1 must have size 3, not 4"));
  const std::vector<Datum> inputs = {floats({0, 3}), Sequence({floats({1, 3}), floats({2, 3})})};
  EXPECT_EQ(describe(echo({kLeft, items}).run(inputs)[1]), "a sequence of 2 tensors");
}

TEST(Inputs, ThoseLeftOutTakeTheirDefaultOrStayEmpty) {
  Context context = echo({{.name = "scale", .dtype = DType::i64, .default_value = 0}, {.is_optional = true}});
  EXPECT_THAT(integers_in(context.run(std::vector<Datum>{tensor_of({9})})[0]), ElementsAre(9));
  const std::vector<Datum> outputs = context.run({});
  EXPECT_THAT(integers_in(outputs[0]), ElementsAre(4, 5));
  EXPECT_EQ(describe(outputs[1]), "none");
}

TEST(Inputs, AnOutputSharesNoMemoryWithOne) {
  const std::vector<Datum> inputs = {tensor_of({9})};
  std::get<Tensor>(echo({{.dtype = DType::i64}}).run(inputs)[0]).elements<int64_t>()[0] = 0;
  EXPECT_THAT(integers_in(inputs[0]), ElementsAre(9));
}

TEST(Inputs, AnUnknownNameGetsASuggestion) {
  const std::vector<Port> ports = {kLeft, kRight};
  EXPECT_EQ(find_input(ports, "right"), 1);
  EXPECT_THAT(failure_of(ErrorCode::input, [&] { find_input(ports, "Right"); }),
              AllOf(StartsWith("the model has no input named \"Right\""), EndsWith("did you mean \"right\"?")));
}

}  // namespace
}  // namespace pliant
