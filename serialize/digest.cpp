#include "serialize/digest.h"

#include <fmt/format.h>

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

std::string secret_hash(const Blob& bytes, std::span<const char, kHashSecretBytes> secret) {
  XXH3_state_t state{};
  XXH3_128bits_reset_withSecret(&state, secret.data(), secret.size());
  bytes.scan([&](std::string_view part) { XXH3_128bits_update(&state, part.data(), part.size()); });
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace pliant
