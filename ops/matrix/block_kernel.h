#pragma once

#include <algorithm>
#include <array>

#include "ops/matrix/blocks.h"

namespace pliant::matrix {

// The generated kernel that a matrix kernel is given, as ops/matrix/matrix_kernels.h describes.
class BlockKernel {
 public:
  BlockKernel(const Slot* arguments, const Stop& stop)
      : kernel_(static_cast<const BoundKernel*>(arguments[0].address)), stop_(stop) {
    if (kernel_ != nullptr) std::copy_n(arguments + kInnerKernelArguments, arguments[1].integer, &slots_[kBlockSlots]);
  }

  explicit operator bool() const { return kernel_ != nullptr; }

  void set_batch(int axis, int64_t position) { slots_[kBatchSlot + axis].integer = position; }

  // `block` is the first element of those rows and columns, of which there is at least one.
  void run(float* block, int64_t row_stride, Span rows, Span columns) {
    slots_[kAddressSlot].address = slots_[kTargetSlot].address = block;
    slots_[kRowStrideSlot].integer = row_stride;
    slots_[kFirstRowSlot].integer = rows.begin;
    slots_[kRowCountSlot].integer = rows.size();
    slots_[kFirstColumnSlot].integer = columns.begin;
    slots_[kColumnCountSlot].integer = columns.size();
    kernel_->function(slots_.data(), 0, 1, kernel_->state, stop_);
  }

 private:
  const BoundKernel* kernel_;
  const Stop& stop_;
  std::array<Slot, kMaxKernelArguments> slots_;
};

// Finishes the sums of a matmul or a convolution while they are in cache. Without a kernel it does nothing.
class Epilogue {
 public:
  Epilogue(const Slot* arguments, float* result, int64_t row_stride, const Stop& stop)
      : kernel_(arguments, stop), result_(result), row_stride_(row_stride) {}

  explicit operator bool() const { return static_cast<bool>(kernel_); }

  void finish(Span rows, Span columns) {
    if (kernel_ && rows.size() > 0 && columns.size() > 0)
      kernel_.run(result_ + rows.begin * row_stride_ + columns.begin, row_stride_, rows, columns);
  }

  // For strips that follow each other down some columns. They wait until they are enough to repay a call.
  void add_strip(const float* first, int64_t rows, int64_t columns, bool is_last) {
    constexpr int64_t kElementsInCall = kFirstLevelElements / 4;
    if (waiting_rows_ == 0) waiting_ = first - result_;
    waiting_rows_ += rows;
    if (!is_last && waiting_rows_ * columns < kElementsInCall) return;
    const int64_t row = waiting_ / row_stride_, column = waiting_ % row_stride_;
    finish({row, row + waiting_rows_}, {column, column + columns});
    waiting_rows_ = 0;
  }

 private:
  BlockKernel kernel_;
  float* result_;
  int64_t row_stride_;
  int64_t waiting_ = 0, waiting_rows_ = 0;
};

}  // namespace pliant::matrix
