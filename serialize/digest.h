#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "serialize/blob.h"
#include "vm/core/tensor.h"

namespace pliant {

// A hash of a list of things: XXH3 of each, with the hash so far as the seed. Files keep such hashes, so the same list
// must give the same value in every version.
class Digest {
 public:
  Digest& add(std::string_view bytes);
  Digest& add(uint64_t number) { return add_all(std::span<const uint64_t>(&number, 1)); }
  Digest& add(const Tensor& tensor);  // Its element type, shape and elements.
  template <typename Number>
  Digest& add_all(std::span<const Number> numbers) {
    return add(std::string_view(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()));
  }

  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

inline constexpr size_t kHashSecretBytes = 192;

// The 128-bit XXH3 of `bytes`, in hexadecimal. With a random `secret`, those who lack it cannot aim at a collision.
std::string secret_hash(const Blob& bytes, std::span<const char, kHashSecretBytes> secret);

}  // namespace pliant
