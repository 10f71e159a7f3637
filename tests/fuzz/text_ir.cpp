// The text IR's parser, and the verifier and the printer behind it.
#include "compiler/ir/text.h"
#include "tests/fuzz/target.h"

using namespace pliant;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Module module;
  if (!accepts([&] { parse(as_text(data, size), module); })) return 0;
  Module printed;
  parse(print(module), printed);
  return 0;
}
