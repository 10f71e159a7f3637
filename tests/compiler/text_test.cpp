#include "compiler/ir/text.h"

#include <gmock/gmock.h>

#include "tests/compiler/text_files.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string reprinted(const std::string& text, const PrintOptions& options = {}) {
  Module module;
  parse(text, module);
  return print(module, options);
}

std::string refusal_of(const std::string& text) {
  try {
    return "accepted as " + reprinted(text);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::model) << error.what();
    return error.what();
  }
}

std::string replaced(const std::string& text, char from, const std::string& to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string(1, c);
  return result;
}

// The files in text/ are written as the printer writes them.
class PrintedText : public testing::TestWithParam<TextFile> {};

TEST_P(PrintedText, ParsesBack) { EXPECT_EQ(reprinted(GetParam().text), GetParam().text); }

TEST_P(PrintedText, MayHaveAByteOrderMarkCarriageReturnsTabsAndComments) {
  const std::string& text = GetParam().text;
  EXPECT_EQ(reprinted("\xEF\xBB\xBF" + replaced(text, '\n', "\r\n\t")), text);
  EXPECT_EQ(reprinted(replaced(text, '\n', " # a comment\r")), text);
  EXPECT_EQ(reprinted(replaced(text, '\n', "\t# \"{ é\n\n") + "# no line end"), text);
}

TEST_P(PrintedText, IsRefusedWithAPlaceWhereverItIsCutShort) {
  const std::string& text = GetParam().text;
  for (size_t size = text.rfind("func") + 1; size < text.rfind('}'); ++size)
    ASSERT_THAT(refusal_of(text.substr(0, size)), testing::ContainsRegex("^[0-9]+:[0-9]+: ")) << size;
}

INSTANTIATE_TEST_SUITE_P(Files, PrintedText, testing::ValuesIn(text_files_in("text")), name_of_file);

TEST(Print, CanLeaveOutSourcesAndLargeConstants) {
  EXPECT_EQ(reprinted(R"(func @f() { %a: u8[3] = constant [1, 2, 3] from "here" return %a })",
                      {.max_elements = 2, .sources = false}),
            "func @f() -> (\"output0\") {\n  %0: u8[3] = constant [...]\n  return %0\n}\n");
}

// `nodes` start on line 2, in column 1.
std::string refusal_of_nodes(const std::string& nodes) {
  return refusal_of("func @f(%x: f32[n], %m: f32[2, 3], %k: i64[], %s: sequence<f32[2]>) {\n" + nodes + "\nreturn\n}");
}

struct Refusal {
  const char* text;
  const char* message;
};

TEST(Parse, NamesTheLineAndColumnOfAFaultInANode) {
  const Refusal refusals[] = {
      {"%y: f32[n] = mop %x[i0]", "2:14: expected an op, found 'mop'"},
      {"%y: f33[n] = map %x[i0]", "2:5: expected an element type, found 'f33'"},
      {"%y: f32[n] = map %z[i0]", "2:18: %z is not defined here"},
      {"%y: f32[n] = map %x[i1]", "2:21: the index i1 is not defined here"},
      {"%y: f32[n] = map %x[j]", "2:21: j is not defined here"},
      {"%y: f32[n] = map cube(%x[i0])", "2:18: there is no operation named cube"},
      {"%y: f32[n] = map pow(%x[i0])", "2:18: pow takes 2 operands, but has 1"},
      {"%y: f32[n] = map %x[i0] ^ 2", "2:25: unexpected character \"^\""},
      {"%x: f32[n] = map 0", "2:1: %x is already defined"},
      {"%y: f32[-1] = map 0", "2:9: a size cannot be negative"},
      {"%y: u8[1] = constant [256]", "2:23: expected a value of u8, found '256'"},
      {"%y: u8[2] = constant [1]", "2:22: u8[2] has 2 elements, but 1 are given"},
      {"%y: u8[n] = constant [1]", "2:22: a constant needs a fixed shape, but is u8[n]"},
      {"check n, \"open", "2:10: this string does not end on its line"},
      {"check %x[0], \"\"", "2:7: expected a size or a condition on sizes, found an expression of f32"},
      {"if n { %y: f32[] = map 0 yield } else { yield }\n%z: f32[] = map %y[]", "3:17: %y is not defined here"},
  };
  for (const auto& [text, message] : refusals) EXPECT_EQ(refusal_of_nodes(text), message);
}

TEST(Parse, NamesTheLineAndColumnOfAFaultOutsideNodes) {
  const Refusal refusals[] = {
      {"", "1:1: expected 'func', found the end of the text"},
      {"func @f() { return }\nfunc @f() { return }", "2:7: @f is already defined"},
      {"func @f(%x: f32[n in [3, 2]]) { return }", "1:17: the range of n is empty"},
      {"\xEF\xBB\xBF"
       "func f",
       "1:6: expected '@', found 'f'"},
      {"func @f() {\r\n\r\n\t\t?", "3:3: expected a node or 'return', found '?'"},
      {"metadata \"é€\" ?", "1:15: expected '=', found '?'"},
  };
  for (const auto& [text, message] : refusals) EXPECT_EQ(refusal_of(text), message);
}

TEST(Parse, RefusesNestingThatWouldOverflowTheStack) {
  const std::string many(20'000, '(');
  EXPECT_THAT(refusal_of_nodes("check " + many), HasSubstr("expressions are nested past the limit"));
  EXPECT_THAT(refusal_of_nodes(replaced(many, '(', "if n {")), HasSubstr("regions are nested past the limit"));
  EXPECT_THAT(refusal_of_nodes("%y: f32[] = map " + replaced(many, '(', "%x[0] + ")), HasSubstr("deeper than"));
}

TEST(Verify, RefusesANodeThatBreaksARule) {
  const Refusal refusals[] = {
      {"%y: i32[n] = map %x[i0]", "map: expected its body to give i32, found f32"},
      {"%y: f32[2] = map %m[i0]", "map: f32[2, 3] is loaded with 1 indices"},
      {"%y: f32[] = map %x[%m[0, 0]]", "map: an index must be i64, but is f32"},
      {"%y: f32[] = map %x[0] + %k[]", "map: the operands of add must have one type, but are f32 and i64"},
      {"%y: i64[] = map exp(%k[])", "map: exp does not take i64"},
      {"%y: f32[] = map select(%x[0], 1.0, 2.0)", "map: a condition must be bool, but is f32"},
      {"%y: f64[] = map bitcast<f64>(%x[0])", "map: the bits of f32 cannot be taken as f64"},
      {"%y: f32[] = map from_half<f32>(%x[0])", "map: from_half takes a u16 to an f32"},
      {"%y: i16[] = map to_half<i16>(%x[0])", "map: to_half takes an f32 to a u16"},
      {"%y: f32[other] = map 0", "map: f32[other] has a size that nothing defines"},
      {"%y: f32[n] = view -%x[i0]", "view: a view must be one load at an affine index"},
      {"%y: f32[n] = fused map 0", "map: only a map that follows a map, a matmul or a convolution can be fused"},
      {"%y: f32[5] = reshape %m", "reshape: cannot reshape f32[2, 3] to f32[5]"},
      {"%y: f32[6] = reshape %m, %m", "reshape: expected 1 operands, found 2"},
      {"%y: f32[5, 3] = concat %m, %m axis 0", "concat: the parts add up to 4, but the result has size 5"},
      {"%y: f32[4, 3] = concat %m, %m axis 2", "concat: axis 2 is out of range for f32[4, 3]"},
      {"%y: f32[2, 3] = pack %m", "pack: expected f32[1, 2, 16], found f32[2, 3]"},
      {"%y: f32[2, 3] = matmul %m, %m", "matmul: expected f32[1, 3, 16], found f32[2, 3]"},
      {"%y: i64[3] = scalars n, n", "scalars: 2 integers do not make i64[3]"},
      {"j = read %x, 0", "read: expected integers, found f32[n]"},
      {"j = present %x", "present: expected an optional, found f32[n]"},
      {"j = list_size %x", "list_size: expected a sequence, found f32[n]"},
      {"%y: sequence<f32[2]> = list_insert %s, %m, 0", "list_insert: expected f32[2], found f32[2, 3]"},
      {"%y: f32[n] = if n { yield %x } else { yield %k }", "if: expected f32[n], found i64[]"},
      {"%y: f32[n] = if n { yield %x } else { yield }", "if: expected 1 values from each arm, found 0"},
      {"%y: f32[n] = loop 3, %x do(t, %c: f32[n]) { yield }", "loop: it carries 1 values, but yields 0"},
      {"%y: i64[2] = loop 3 do(t) { yield %k }", "loop: expected i64[3], found i64[2]"},
      {"call @g()", "call: there is no function named @g"},
      {"call @f(%x)", "call: expected 4 arguments, found 1"},
  };
  for (const auto& [text, message] : refusals) EXPECT_EQ(refusal_of_nodes(text), std::string("2:1: ") + message);
}

TEST(Verify, RefusesAFunctionThatBreaksARule) {
  const Refusal refusals[] = {
      {R"(func @f(%x: f32[]) -> ("a", "b") { return %x })", "1:1: @f has 1 outputs but names 2"},
      {"func @f(%x: f32[2] = f32[1] [0]) { return }", "1:1: input 0 is f32[2], but its default is f32[1]"},
      {"func @f(%x: f32[n]) { return while n }", "1:1: only a loop can end early"},
      {"func @f(%x: f32[n], %s: sequence<f32[n]>) { return }", "1:1: the sizes in sequence<f32[n]> must be numbers"},
  };
  for (const auto& [text, message] : refusals) EXPECT_THAT(refusal_of(text), StartsWith(message));
}

}  // namespace
}  // namespace pliant
