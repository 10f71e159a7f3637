// Each file in passes/ is one case:
//
//   # run: inline_maps remove_dead_code
//   func @main(...) { ... }
//   # expect:
//   func @main(...) { ... }
//
// Both parts are parsed and printed before they are compared, so layout and the names of results do not matter.
// "# expect: no change" stands for the input.
#include "compiler/compile.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "tests/compiler/text_files.h"

namespace pliant {
namespace {

std::string rest_of_line(const std::string& text, const std::string& marker) {
  const size_t start = text.find(marker) + marker.size();
  return text.substr(start, text.find_first_of("\r\n", start) - start);
}

class PassFile : public testing::TestWithParam<TextFile> {};

TEST_P(PassFile, GivesTheExpectedIr) {
  const std::string& text = GetParam().text;
  const size_t split = text.find("# expect:");
  ASSERT_NE(split, std::string::npos) << "the file has no line '# expect:'";
  ASSERT_LT(text.find("# run: "), split) << "the file has no line '# run: PASS...'";
  const std::string input = text.substr(0, split);

  Module module;
  parse(input, module);
  std::istringstream names(rest_of_line(text, "# run: "));
  for (std::string name; names >> name;) {
    find_pass(name).run(module);
    verify(module);
  }

  // Blank lines in place of the input keep the line numbers of errors right.
  const std::string output = std::string(std::ranges::count(input, '\n'), '\n') + text.substr(split);
  Module expected;
  parse(rest_of_line(text, "# expect:") == " no change" ? input : output, expected);
  EXPECT_EQ(print(module, {.sources = false}), print(expected, {.sources = false}));
}

INSTANTIATE_TEST_SUITE_P(Files, PassFile, testing::ValuesIn(text_files_in("passes")), name_of_file);

}  // namespace
}  // namespace pliant
