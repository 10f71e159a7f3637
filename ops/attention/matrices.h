#pragma once

#include "ops/attention/masks.h"
#include "ops/matrix/tiles/routines.h"
#include "vm/core/half.h"

namespace pliant::matrix {

// Some rows of a matrix of floats.
struct StridedRows {
  const float* row(int64_t number) const { return first + number * row_stride; }

  const float* first = nullptr;
  int64_t row_stride = 0, column_stride = 1;
};

// An operand of attention, or its result.
struct BatchOfMatrices {
  // Takes the strides of the batch, and then those of `matrix_axes` more.
  BatchOfMatrices(Slot address, const Slot*& strides, int matrix_axes) : first(address.address) {
    for (int64_t& stride : batch_strides) stride = strides++->integer;
    if (matrix_axes > 0) row_stride = strides++->integer;
    if (matrix_axes > 1) column_stride = strides++->integer;
  }

  template <typename Element = float>
  Element* row(const BatchIndex& batch, int64_t number) const {
    return static_cast<Element*>(first) + (batch[0] * batch_strides[0] + batch[1] * batch_strides[1] +
                                           batch[2] * batch_strides[2] + number * row_stride);
  }

  // Floats are read where they lie. Halves are widened into `room`, if there is one.
  StridedRows rows(const BatchIndex& batch, Span some, int64_t width, float* room, const Routines& routines) const {
    if (room == nullptr) return {row(batch, some.begin), row_stride, column_stride};
    const int64_t quick = column_stride == 1 ? width / 8 * 8 : 0;
    for (int64_t i = 0; i < some.size(); ++i) {
      const uint16_t* from = row<uint16_t>(batch, some.begin + i);
      routines.widen_halves(from, quick, room + i * width);
      for (int64_t k = quick; k < width; ++k) room[i * width + k] = half::to_float(from[k * column_stride]);
    }
    return {room, width};
  }

  void* first;
  BatchIndex batch_strides;
  int64_t row_stride = 0, column_stride = 1;
};

}  // namespace pliant::matrix
