#include "serialize/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pliant {

Digest& Digest::add(std::string_view bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

Digest& Digest::add(const Tensor& tensor) {
  add(static_cast<uint64_t>(tensor.dtype())).add_all(tensor.shape());
  if (tensor.dtype() != DType::string)
    return add(std::string_view(static_cast<const char*>(tensor.data()), tensor.byte_size()));
  for (const std::string& text : tensor.elements<std::string>()) add(text);
  return *this;
}

}  // namespace pliant
