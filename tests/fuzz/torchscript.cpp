// The source code in a TorchScript file, and the conditions on sizes that torch.export writes.
#include "frontends/torch/python/syntax.h"
#include "tests/fuzz/target.h"

using namespace pliant;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accepts([&] { torch_import::parse_file(as_text(data, size)); });
  accepts([&] { torch_import::parse_expression(as_text(data, size)).dotted_name(); });
  return 0;
}
