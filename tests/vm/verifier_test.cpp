#include "vm/program/verifier.h"

#include <gmock/gmock.h>

#include "tests/vm/programs.h"

namespace pliant {
namespace {

using enum Opcode;
using testing::EndsWith;

// It has one of everything, and two registers, of which the first is a constant.
Program program_to_verify(const Lines& code) {
  return {.functions = {{.name = "main",
                         .inputs = {{.name = "x"}},
                         .outputs = {{.name = "y"}},
                         .integers = {7},
                         .register_count = 2,
                         .object_count = 1,
                         .block_count = 1,
                         .code = words_of(code)}},
          .kernels = {{.name = "kernel", .argument_count = 1}},
          .constants = {tensor_of({1})},
          .sites = {{.sources = {0}}},
          .sources = {"node"}};
}

std::string refusal_of(const Program& program) {
  return failure_of(ErrorCode::file, [&] { verify(program); });
}

TEST(Verifier, AcceptsTheLastOfEverything) {
  EXPECT_NO_THROW(verify(program_to_verify(
      {{reserve, 1, 0, 0}, {kernel, 0, 0, 1, 1, 1, 1}, {dim, 1, 0, 15}, {call, 0, 1, 0, 1, 0}, {jump, 4}})));
}

TEST(Verifier, RefusesABadInstruction) {
  const std::pair<std::vector<Word>, std::string> refusals[] = {
      {{200}, "opcode 200 is unknown to this version"},
      {{list, 0, -1}, "the instruction is cut short"},
      {{move, 0, 1}, "a constant register is written"},
      {{swap, 1, 0}, "a constant register is written"},
      {{move, 2, 0}, "register 2 is out of range: there are 2"},
      {{check, 0, 0, 2, 0, 2}, "register 2 is out of range: there are 2"},
      {{release, 1}, "object 1 is out of range: there are 1"},
      {{list, 0, 1, 1}, "object 1 is out of range: there are 1"},
      {{reserve, 1, 1, 0}, "block 1 is out of range: there are 1"},
      {{dim, 1, 0, 16}, "axis 16 is out of range: there are 16"},
      {{check, 0, 1, 0}, "site 1 is out of range: there are 1"},
      {{kernel, 1, 0, 0, 0, 1, 0}, "kernel 1 is out of range: there are 1"},
      {{call, 1, 1, 0, 1, 0}, "function 1 is out of range: there are 1"},
      {{jump, 1}, "a jump misses the instructions"},
      {{jump, 5}, "a jump misses the instructions"},
      {{alloc, 0, 99, 0}, "a bad type"},
      {{alloc, 0, DType::string, 0}, "a bad type"},
      {{Opcode::read, 1, DType::f32, 0}, "registers hold only integers and bools"},
      {{Opcode::write, DType::i4, 0, 0}, "registers hold only integers and bools"},
      {{kernel, 0, 0, 0, 0, 2, 0, 0}, "expected 1 arguments, found 2"},
      {{call, 0, 0, 1, 0}, "expected 1 arguments, found 0"},
      {{call, 0, 1, 0, 0}, "expected 1 results, found 0"},
      {{ret, 0}, "expected 1 results, found 0"},
      {{reshape, 0, 0, 17, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, "a rank is past the limit"},
  };
  for (const auto& [instruction, message] : refusals)
    EXPECT_EQ(refusal_of(program_to_verify({instruction, {ret, 1, 0}})),
              "bad bytecode in function \"main\": at 0: " + message);
}

TEST(Verifier, RefusesCodeThatRunsOffItsEnd) {
  EXPECT_THAT(refusal_of(program_to_verify({})), EndsWith("the code runs off its end"));
  EXPECT_THAT(refusal_of(program_to_verify({{branch, 0, 0}})), EndsWith("the code runs off its end"));
  EXPECT_THAT(refusal_of(program_to_verify({{move, 1, 0}, {ret, 1}})), EndsWith("at 3: the instruction is cut short"));
}

TEST(Verifier, RefusesBadTables) {
  const std::pair<void (*)(Program&), const char*> refusals[] = {
      {[](Program& p) { p.functions.clear(); }, "the program has no function"},
      {[](Program& p) { p.sources.clear(); }, "source 0 is out of range: there are 0"},
      {[](Program& p) { p.constants[0] = Tensor::allocate(DType::string, {}); }, "a constant holds strings"},
      {[](Program& p) { p.kernels[0].argument_count = kMaxKernelArguments + 1; }, "a kernel has too many arguments"},
      {[](Program& p) { p.functions[0].register_count = 0; }, "there are more constants than registers"},
      {[](Program& p) { p.functions[0].object_count = 0; }, "there are more inputs than objects"},
      {[](Program& p) { p.functions[0].block_count = 1U << 31U; }, "the frame is larger than the code can use"},
      {[](Program& p) { p.functions[0].addresses = {1}; }, "constant 1 is out of range: there are 1"},
      {[](Program& p) { p.functions[0].inputs[0].default_value = 1; }, "constant 1 is out of range: there are 1"},
      {[](Program& p) { p.functions[0].inputs[0].default_value = 0; }, "a default does not have its input's type"},
      {[](Program& p) { p.functions[0].outputs[0].shape.emplace(kMaxRank + 1); }, "a rank is past the limit"},
      {[](Program& p) { p.functions[0].states = {{.input = 1}}; }, "state input 1 is out of range: there are 1"},
      {[](Program& p) { p.functions[0].states = {{.cache = CachePorts()}}; }, "axis 0 is out of range: there are 0"},
  };
  for (const auto& [damage, message] : refusals) {
    Program program = program_to_verify({{ret, 1, 0}});
    damage(program);
    EXPECT_THAT(refusal_of(program), EndsWith(message));
  }
}

}  // namespace
}  // namespace pliant
