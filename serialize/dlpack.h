#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <optional>

#include "vm/core/tensor.h"

// Tensors as other libraries hold them. DLPack packs the types under 8 bits, of which a Tensor has one to a byte.
namespace pliant {

// A string is an opaque handle.
DLDataType to_dlpack(DType dtype);
std::optional<DType> from_dlpack(DLDataType dtype);
// Throws unless it is one of Pliant's types of number.
DType number_type(DLDataType dtype);
std::span<const int64_t> checked_shape(int32_t rank, const int64_t* shape);
// The type and shape of `tensor`, into which it points, over `data`.
DLTensor dense_view(const Tensor& tensor, const void* data);

// The elements of a DLTensor, with any strides and alignment. They stay their owner's.
class ForeignTensor {
 public:
  // Throws if the description makes no sense, or if the elements are not in the CPU's memory.
  // `flags` are those of a DLManagedTensorVersioned.
  explicit ForeignTensor(const DLTensor& tensor, uint64_t flags = 0);

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return {shape_.data(), rank_}; }
  int64_t size() const { return size_; }
  bool is_dense() const { return is_dense_; }
  const char* data() const { return data_; }

  // Borrows the elements if they lie as a Tensor's do, and copies them if not.
  Tensor read() const;
  // Takes on the shape of `tensor`, and its elements. Only a dense one can change its shape, and not to a larger size.
  void write(const Tensor& tensor);
  // Points into this object.
  DLTensor view();

 private:
  void set_dense_shape(std::span<const int64_t> shape);
  template <bool kWrites>
  void copy(char* dense) const;

  DType dtype_;
  int bits_;  // From one element to the next.
  char* data_;
  size_t rank_ = 0;
  int64_t size_ = 0;
  bool is_dense_ = true;
  std::array<int64_t, kMaxRank> shape_, strides_;
};

// A Tensor of numbers, described for another library.
class ExportedTensor {
 public:
  explicit ExportedTensor(const Tensor& tensor);
  // Elements that this does not own.
  explicit ExportedTensor(const ForeignTensor& elements) : elements_(elements) {}

  // Points into this object.
  DLTensor view() { return elements_.view(); }
  bool owns(const void* address) const;
  // Passes the elements to a new owner. Null if they are not this object's.
  DLManagedTensorVersioned* hand_over();

 private:
  std::shared_ptr<const void> owner_;
  ForeignTensor elements_;
};

}  // namespace pliant
