#include "vm/core/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "vm/core/error.h"

namespace pliant {
namespace {

Error out_of_memory(int64_t size) { return {ErrorCode::limit, "out of memory: cannot allocate {} bytes", size}; }

// Has the reference counts and the bytes that they count share one allocation.
template <typename T>
struct WithTail {
  using value_type = T;

  WithTail(int64_t bytes, void** where) : size(bytes), tail(where) {}
  template <typename Other>
  WithTail(const WithTail<Other>& other) : WithTail(other.size, other.tail) {}

  T* allocate(size_t count) const {
    T* head = static_cast<T*>(operator new(count * sizeof(T) + size + kAlignment, std::nothrow));
    if (!head) throw out_of_memory(size);
    *tail = head + count;
    return head;
  }
  static void deallocate(T* head, size_t) { operator delete(head); }
  friend bool operator==(const WithTail&, const WithTail&) = default;

  int64_t size;
  void** tail;  // Is told where the bytes begin.
};

}  // namespace

int64_t count_elements(std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) throw Error(ErrorCode::limit, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) throw Error(ErrorCode::input, "shape {} has a negative size", shape);
    empty |= size == 0;
    // Zeros are left out, because strides are products of the other sizes.
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) || product > kMaxElements)
      throw Error(ErrorCode::limit, "shape {} is past the limit of 2^48 elements", shape);
  }
  return empty ? 0 : product;
}

std::shared_ptr<void> allocate_bytes(int64_t size) {
#ifdef __SANITIZE_ADDRESS__
  // Slack would hide an overrun.
  void* block = memalign(kAlignment, size);
  if (!block) throw out_of_memory(size);
  return {block, std::free};
#else
  // Slack is several times quicker than an aligned allocation for small sizes.
  void* tail = nullptr;
  size_t space = static_cast<size_t>(size) + kAlignment;
  std::shared_ptr<void> owner = std::allocate_shared<char>(WithTail<char>{size, &tail});
  return {std::move(owner), std::align(kAlignment, size, tail, space)};
#endif
}

Tensor Tensor::allocate(DType dtype, std::span<const int64_t> shape) {
  const int64_t count = count_elements(shape);
  if (dtype == DType::string) return of(dtype, {shape.begin(), shape.end()}, std::vector<std::string>(count));
  std::shared_ptr<void> memory = allocate_bytes(count * size_of(dtype));
  const void* data = memory.get();
  return borrow(dtype, shape, data, std::move(memory));
}

Tensor Tensor::borrow(DType dtype, std::span<const int64_t> shape, const void* data,
                      std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.size_ = count_elements(shape);
  tensor.dtype_ = dtype;
  tensor.rank_ = shape.size();
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  std::ranges::copy(shape, tensor.shape_.begin());
  return tensor;
}

int64_t Tensor::byte_size() const {
  return size_ * (dtype_ == DType::string ? int64_t{sizeof(std::string)} : size_of(dtype_));
}

const Tensor& Tensor::holding(size_t bytes) const {
  ensure(static_cast<int64_t>(bytes) == byte_size(), "a tensor's elements fill its shape");
  return *this;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype_, shape());
  if (dtype_ == DType::string) {
    std::ranges::copy(elements<std::string>(), copy.elements<std::string>().begin());
  } else if (size_ > 0) {
    std::memcpy(copy.data_, data_, byte_size());
  }
  return copy;
}

Tensor Tensor::reshaped(std::span<const int64_t> shape) const {
  Tensor result = borrow(dtype_, shape, data_, owner_);
  ensure(result.size_ <= size_, "a reshaped tensor stays inside its memory");
  return result;
}

std::vector<Tensor>& Sequence::edit() {
  if (items_.use_count() > 1) items_ = std::make_shared<std::vector<Tensor>>(*items_);
  return *items_;
}

std::string describe(const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return fmt::format("{}{}", tensor->dtype(), tensor->shape());
  if (const auto* list = std::get_if<Sequence>(&datum))
    return fmt::format("a sequence of {} tensors", list->items().size());
  return "none";
}

}  // namespace pliant
