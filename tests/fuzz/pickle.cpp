// The pickles in a TorchScript file.
#include "frontends/torch/files/pickle.h"

#include "tests/fuzz/target.h"

using namespace pliant;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accepts([&] { torch_import::Pickle(as_text(data, size)).root()[0].integers(); });
  return 0;
}
