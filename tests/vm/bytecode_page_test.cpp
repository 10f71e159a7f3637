#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "vm/program/opcodes.h"

namespace pliant {
namespace {

TEST(BytecodePage, HasTheTableOfOpcodes) {
  std::string table = "| Opcode | Name | Fields | Effect |\n| ---: | --- | --- | --- |\n";
#define X(number, name, effect, ...) \
  table += fmt::format("| {} | `{}` | {} | {} |\n", number, #name, #__VA_ARGS__, effect);
  PLIANT_OPCODES(X)
#undef X
  std::ostringstream page;
  page << std::ifstream(PLIANT_BYTECODE_PAGE).rdbuf();
  EXPECT_TRUE(page.str().ends_with("\n\n" + table)) << "replace the table that ends docs/bytecode.md with:\n" << table;
}

}  // namespace
}  // namespace pliant
