// Each file in passes/ is one case:
//
//   # run: inline_maps remove_dead_code
//   func @main(...) { ... }
//   # expect:
//   func @main(...) { ... }
//
// Both parts are parsed and printed before they are compared, so layout and the names of results do not matter.
// "# expect: no change" stands for the input.
#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "tests/compiler/text_files.h"

namespace pliant {
namespace {

const std::map<std::string, void (*)(Module&)> kPasses = {
    {"append_in_place", append_in_place},   {"hoist_step_products", hoist_step_products},
    {"merge_products", merge_products},     {"order_axes", order_axes},
    {"fold_constants", fold_constants},     {"fuse_maps", fuse_maps},
    {"hoist_invariants", hoist_invariants}, {"inline_maps", inline_maps},
    {"remove_dead_code", remove_dead_code}, {"share_common_nodes", share_common_nodes},
};

std::string rest_of_line(const std::string& text, const std::string& marker) {
  const size_t start = text.find(marker) + marker.size();
  return text.substr(start, text.find_first_of("\r\n", start) - start);
}

class Pass : public testing::TestWithParam<TextFile> {};

TEST_P(Pass, GivesTheExpectedIr) {
  const std::string& text = GetParam().text;
  const size_t split = text.find("# expect:");
  ASSERT_NE(split, std::string::npos) << "the file has no line '# expect:'";
  ASSERT_LT(text.find("# run: "), split) << "the file has no line '# run: PASS...'";
  const std::string input = text.substr(0, split);

  Module module;
  parse(input, module);
  std::istringstream names(rest_of_line(text, "# run: "));
  for (std::string name; names >> name;) {
    ASSERT_TRUE(kPasses.contains(name)) << name << " is not in kPasses";
    kPasses.at(name)(module);
    verify(module);
  }

  // Blank lines in place of the input keep the line numbers of errors right.
  const std::string output = std::string(std::ranges::count(input, '\n'), '\n') + text.substr(split);
  Module expected;
  parse(rest_of_line(text, "# expect:") == " no change" ? input : output, expected);
  EXPECT_EQ(print(module, {.sources = false}), print(expected, {.sources = false}));
}

INSTANTIATE_TEST_SUITE_P(Files, Pass, testing::ValuesIn(text_files_in("passes")), name_of_file);

}  // namespace
}  // namespace pliant
