#include "serialize/dlpack.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "vm/core/arithmetic.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// No address is further than this from another, in bits.
constexpr int64_t kMaxReach = int64_t{1} << 60;

DLDataTypeCode code_of(DType dtype) {
  switch (dtype) {
    case DType::string: return kDLOpaqueHandle;
    case DType::boolean: return kDLBool;
    case DType::bf16: return kDLBfloat;
    case DType::f8e4m3fn: return kDLFloat8_e4m3fn;
    case DType::f8e4m3fnuz: return kDLFloat8_e4m3fnuz;
    case DType::f8e5m2: return kDLFloat8_e5m2;
    case DType::f8e5m2fnuz: return kDLFloat8_e5m2fnuz;
    case DType::f8e8m0: return kDLFloat8_e8m0fnu;
    case DType::f4e2m1: return kDLFloat4_e2m1fn;
    default: return is_float(dtype) ? kDLFloat : is_signed(dtype) ? kDLInt : kDLUInt;
  }
}

bool is_cpu_memory(DLDeviceType device) { return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost; }

template <bool kWrites, typename Element>
void copy_row(char* dense, char* base, int64_t offset, int64_t stride, int64_t count) {
  constexpr int64_t kWidth = sizeof(Element);
  for (int64_t i = 0; i < count; ++i) {
    char *ours = dense + i * kWidth, *theirs = base + (offset + i * stride) * kWidth;
    std::memcpy(kWrites ? theirs : ours, kWrites ? ours : theirs, kWidth);
  }
}

// Elements of `width` bits, which begin every `bits` bits, counted from the lowest.
template <bool kWrites>
void copy_narrow_row(char* dense, char* base, int64_t offset, int64_t stride, int64_t count, int bits, int width) {
  const int mask = (1 << width) - 1;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t position = (offset + i * stride) * bits, shift = position & 7;
    char& byte = base[position >> 3];
    if constexpr (kWrites) {
      byte = static_cast<char>((byte & ~(mask << shift)) | (dense[i] & mask) << shift);
    } else {
      dense[i] = static_cast<char>(byte >> shift & mask);
    }
  }
}

bool needs_packing(const Tensor& tensor) { return info(tensor.dtype()).bits < 8; }

int64_t packed_size(DType dtype, int64_t count) { return (count * info(dtype).bits + 7) / 8; }

std::shared_ptr<const void> packed_storage(const Tensor& tensor) {
  const int64_t bytes = packed_size(tensor.dtype(), tensor.size());
  std::shared_ptr<void> memory = allocate_bytes(bytes);
  std::memset(memory.get(), 0, bytes);
  return memory;
}

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {.code = static_cast<uint8_t>(code_of(dtype)), .bits = static_cast<uint8_t>(info(dtype).bits), .lanes = 1};
}

std::optional<DType> from_dlpack(DLDataType dtype) {
  for (const DTypeInfo& known : kDTypes)
    if (known.bits == dtype.bits && code_of(known.dtype) == dtype.code && dtype.lanes == 1) return known.dtype;
  return std::nullopt;
}

DType number_type(DLDataType dtype) {
  const std::optional<DType> known = from_dlpack(dtype);
  if (!known)
    throw Error(ErrorCode::input, "DLPack's type {{code {}, {} bits, {} lanes}} is none of Pliant's element types",
                dtype.code, dtype.bits, dtype.lanes);
  if (*known == DType::string) throw Error(ErrorCode::unsupported, "strings cannot be passed as a DLPack tensor");
  return *known;
}

std::span<const int64_t> checked_shape(int32_t rank, const int64_t* shape) {
  if (rank < 0) throw Error(ErrorCode::input, "rank {} is negative", rank);
  if (rank > 0 && !shape) throw Error(ErrorCode::usage, "`shape` must not be NULL");
  return {shape, static_cast<size_t>(rank)};
}

DLTensor dense_view(const Tensor& tensor, const void* data) {
  return {.data = const_cast<void*>(data),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int32_t>(tensor.rank()),
          .dtype = to_dlpack(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().data())};
}

ForeignTensor::ForeignTensor(const DLTensor& tensor, uint64_t flags)
    : dtype_(number_type(tensor.dtype)),
      bits_(flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED ? std::max<int>(tensor.dtype.bits, 8)
                                                               : tensor.dtype.bits),
      data_(tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr) {
  if (!is_cpu_memory(tensor.device.device_type))
    throw Error(ErrorCode::input, "it must be on the CPU (DLPack's device type 1), but is on device type {}",
                static_cast<int>(tensor.device.device_type));
  set_dense_shape(checked_shape(tensor.ndim, tensor.shape));
  if (size_ == 0) return;
  if (!data_) throw Error(ErrorCode::usage, "`data` must not be NULL");

  int64_t reach = 0;
  for (size_t axis = 0; tensor.strides && axis < rank_; ++axis) {
    if (shape_[axis] == 1) continue;  // Its stride may be anything.
    const int64_t stride = tensor.strides[axis], length = std::max(stride, saturating::sub(0, stride));
    reach = saturating::add(reach, saturating::mul(length, (shape_[axis] - 1) * bits_));
    is_dense_ &= stride == strides_[axis];
    strides_[axis] = stride;
  }
  if (reach > kMaxReach)
    throw Error(ErrorCode::input, "its strides {} reach past any memory", std::span(tensor.strides, rank_));
}

void ForeignTensor::set_dense_shape(std::span<const int64_t> shape) {
  size_ = count_elements(shape);
  rank_ = shape.size();
  int64_t stride = 1;
  for (size_t axis = rank_; axis-- > 0;) {
    shape_[axis] = shape[axis];
    strides_[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
}

template <bool kWrites>
void ForeignTensor::copy(char* dense) const {
  if (size_ == 0) return;
  const int width = info(dtype_).bits;
  if (is_dense_ && width >= 8) {
    std::memcpy(kWrites ? data_ : dense, kWrites ? dense : data_, size_ * size_of(dtype_));
    return;
  }
  const size_t outer_rank = is_dense_ ? 0 : rank_ - 1;
  const int64_t count = is_dense_ ? size_ : shape_[outer_rank], stride = is_dense_ ? 1 : strides_[outer_rank];
  std::array<int64_t, kMaxRank> index{};
  for (int64_t done = 0, offset = 0; done < size_; done += count) {
    char* row = dense + done * size_of(dtype_);
    switch (width) {
      case 64: copy_row<kWrites, uint64_t>(row, data_, offset, stride, count); break;
      case 32: copy_row<kWrites, uint32_t>(row, data_, offset, stride, count); break;
      case 16: copy_row<kWrites, uint16_t>(row, data_, offset, stride, count); break;
      case 8: copy_row<kWrites, uint8_t>(row, data_, offset, stride, count); break;
      default: copy_narrow_row<kWrites>(row, data_, offset, stride, count, bits_, width);
    }
    for (size_t axis = outer_rank; axis-- > 0;) {
      offset += strides_[axis];
      if (++index[axis] < shape_[axis]) break;
      offset -= strides_[axis] * std::exchange(index[axis], 0);
    }
  }
}

Tensor ForeignTensor::read() const {
  const bool is_aligned = reinterpret_cast<uintptr_t>(data_) % size_of(dtype_) == 0;
  if (is_dense_ && is_aligned && data_ && info(dtype_).bits >= 8) return Tensor::borrow(dtype_, shape(), data_);
  Tensor tensor = Tensor::allocate(dtype_, shape());
  copy<false>(static_cast<char*>(tensor.data()));
  return tensor;
}

void ForeignTensor::write(const Tensor& tensor) {
  ensure(tensor.dtype() == dtype_ && (is_dense_ ? tensor.size() <= size_ : std::ranges::equal(tensor.shape(), shape())),
         "a tensor fits the buffer that it is written to");
  if (is_dense_) set_dense_shape(tensor.shape());
  copy<true>(static_cast<char*>(tensor.data()));
}

DLTensor ForeignTensor::view() {
  return {.data = size_ == 0 ? nullptr : data_,
          .device = {kDLCPU, 0},
          .ndim = static_cast<int32_t>(rank_),
          .dtype = to_dlpack(dtype_),
          .shape = shape_.data(),
          .strides = strides_.data()};
}

ExportedTensor::ExportedTensor(const Tensor& tensor)
    : owner_(needs_packing(tensor) ? packed_storage(tensor) : tensor.owner()),
      elements_(dense_view(tensor, needs_packing(tensor) ? owner_.get() : tensor.data())) {
  if (needs_packing(tensor)) elements_.write(tensor);
}

bool ExportedTensor::owns(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(elements_.data());
  return owner_ && std::cmp_less(offset, packed_size(elements_.dtype(), elements_.size()));
}

DLManagedTensorVersioned* ExportedTensor::hand_over() {
  if (!owner_) return nullptr;
  struct Managed {
    ExportedTensor exported;
    DLManagedTensorVersioned header;
  };
  auto* managed = new Managed{*this};
  owner_.reset();
  managed->header = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                     .manager_ctx = managed,
                     .deleter = [](DLManagedTensorVersioned* self) { delete static_cast<Managed*>(self->manager_ctx); },
                     .dl_tensor = managed->exported.view()};
  return &managed->header;
}

}  // namespace pliant
