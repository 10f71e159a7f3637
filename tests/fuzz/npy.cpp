// The reader of .npy files.
#include "serialize/npy.h"

#include "tests/fuzz/target.h"

using namespace pliant;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const std::optional<DType> expected : {std::optional<DType>(), std::optional(DType::bf16)}) {
    Tensor tensor;
    std::string written;
    if (!accepts([&] { written = tensor_to_npy(tensor = tensor_from_npy(as_text(data, size), expected)); })) continue;
    ensure(tensor_to_npy(tensor_from_npy(written, tensor.dtype())) == written, "a tensor reads as it was written");
  }
  return 0;
}
