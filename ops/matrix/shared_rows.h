#pragma once

#include <span>

#include "ops/matrix/blocks.h"

// One matmul for the rows of several calls that have the same weights. See Sharing in vm/program/kernel.h.
namespace pliant::matrix {

struct SharedWeights {
  const void* packed;
  int64_t n, k;
  const Slot* format;  // The last four arguments of kNarrowMatmul, if the weights are narrow.
  // kMatmul, kByteMatmul or kNarrowMatmul.
  KernelFunction multiply;
  const void* state;
};

// What is a call's own.
struct OwnRows {
  float* c;
  const float* addend;
  int64_t m, c_row_stride, addend_row_stride;
  const Slot* epilogue;  // May be null.
};

// How to read the arguments of one kind of call.
struct CallReader {
  OwnRows (*own_rows)(const Slot* arguments);
  void (*copy_rows)(const Slot* arguments, Span rows, float* to);  // Of its left operand, one after another.
};

// Multiplies rows that lie one after another in `a` by those columns of the weights. The addresses in `sums` are those
// of the first of the columns, and its epilogue is left to the caller.
void multiply_copied_rows(const float* a, const SharedWeights& weights, Span columns, const OwnRows& sums,
                          const Stop& stop);

// Sharing::weights_saved, for a matmul of these sizes.
int64_t weights_saved(int64_t m, int64_t n, int64_t k);

// The arguments of Sharing::function.
inline std::span<const Slot* const> shared_calls(const Slot* arguments) {
  return {static_cast<const Slot* const*>(arguments[0].address), static_cast<size_t>(arguments[1].integer)};
}

void multiply_together(std::span<const Slot* const> calls, const CallReader& reader, const SharedWeights& weights,
                       Span shares, const Stop& stop);

// For the kernels of ops/matrix/matrix_kernels.h.
extern const Sharing kSharedMatmul, kSharedMatmulThen, kSharedNarrowMatmul;

}  // namespace pliant::matrix
