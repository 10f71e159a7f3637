#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "vm/core/dtype.h"

namespace pliant {

inline constexpr size_t kMaxRank = 16;
// No axis is longer and no tensor holds more elements, so sums and byte counts of sizes cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;
inline constexpr size_t kAlignment = 64;

// The product of `shape`. Throws if a size is negative, or the rank or the product is past its limit.
int64_t count_elements(std::span<const int64_t> shape);

// Uninitialized memory aligned to kAlignment. Throws a limit error if there is not enough.
std::shared_ptr<void> allocate_bytes(int64_t size);

// A dense row-major array. Copies share their elements. The elements of a string tensor are std::string.
class Tensor {
 public:
  Tensor() = default;

  // Uninitialized elements (empty ones, for strings).
  static Tensor allocate(DType dtype, std::span<const int64_t> shape);
  // Elements that live elsewhere, aligned to their own size. `owner` keeps them alive; without one, the caller does.
  static Tensor borrow(DType dtype, std::span<const int64_t> shape, const void* data,
                       std::shared_ptr<const void> owner = nullptr);
  template <typename T>
  static Tensor of(DType dtype, const std::vector<int64_t>& shape, std::vector<T> elements) {
    auto owner = std::make_shared<std::vector<T>>(std::move(elements));
    return borrow(dtype, shape, owner->data(), owner).holding(owner->size() * sizeof(T));
  }

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return {shape_.data(), rank_}; }
  size_t rank() const { return rank_; }
  int64_t size() const { return size_; }
  int64_t byte_size() const;
  void* data() const { return data_; }
  template <typename T>
  std::span<T> elements() const {
    return {static_cast<T*>(data_), static_cast<size_t>(size_)};
  }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  Tensor clone() const;
  Tensor reshaped(std::span<const int64_t> shape) const;

 private:
  const Tensor& holding(size_t bytes) const;

  DType dtype_ = DType::f32;
  uint8_t rank_ = 1;
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::array<int64_t, kMaxRank> shape_{};
};

// A list of tensors. Copies share the list until one of them changes it.
class Sequence {
 public:
  explicit Sequence(std::vector<Tensor> items = {}) : items_(std::make_shared<std::vector<Tensor>>(std::move(items))) {}

  const std::vector<Tensor>& items() const { return *items_; }
  std::vector<Tensor>& edit();

 private:
  std::shared_ptr<std::vector<Tensor>> items_;
};

// An empty optional, or an input that is left to its default. A full optional is its content.
using None = std::monostate;

// What models take and give.
using Datum = std::variant<None, Tensor, Sequence>;

// "f32[2, 3]", "a sequence of 2 tensors" or "none".
std::string describe(const Datum& datum);

}  // namespace pliant
