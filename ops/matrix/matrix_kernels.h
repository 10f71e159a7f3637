#pragma once

#include <cstdint>
#include <string_view>

#include "ops/matrix/tiles/narrow_format.h"

// The contract between the compiler and the matrix kernels. Strides count elements and may be 0 or negative.
// Any size may be 0. Saved executables rely on the numbers here.
namespace pliant::matrix {

// Every call has the range [0, kShares). A kernel maps a part of it to rows, panels or batches as suits the sizes.
inline constexpr int64_t kShares = 1024;

// packed = pack(b)
//   packed, b, k, n, b_row_stride, b_column_stride
inline constexpr std::string_view kPack = "pack_f32";

// c[m, n] = addend + a[m, k] * b[k, n], where b is packed and the others have adjacent columns. `addend` may be null.
// Each output starts from its addend and takes one fused multiply-add per k, in order, whatever the sizes and threads.
//   c, a, packed, addend, m, n, k, c_row_stride, a_row_stride, addend_row_stride
inline constexpr std::string_view kMatmul = "matmul_f32";

// The batched forms repeat those over two more axes. They take the same arguments and then, for the outer axis and
// again for the inner one, its size and the stride of each address in the order above.
inline constexpr std::string_view kBatchedPack = "batched_pack_f32";
inline constexpr std::string_view kBatchedMatmul = "batched_matmul_f32";

// Some kernels end their arguments with a generated kernel, which they call on each block of a matrix while that is in
// cache: its address (or 0 for none), the number of its own arguments, and those. They put these before its own:
enum BlockSlot : uint8_t {
  kAddressSlot,  // Of the block's first element.
  kTargetSlot,   // The same, for its replacement. If LLVM knew, it would make masked stores, which can be slow.
  kRowStrideSlot,
  kFirstRowSlot,
  kRowCountSlot,
  kFirstColumnSlot,
  kColumnCountSlot,
  kBatchSlot,  // For attention, the first of three positions along its batch axes.
  kBlockSlots = kBatchSlot + 3,
};
inline constexpr uint32_t kInnerKernelArguments = 2;

// kMatmul, with such a kernel as an epilogue that finishes the sums.
inline constexpr std::string_view kMatmulThen = "matmul_then_f32";

// A matmul for each group, whose rows are the patches of `a` at all positions of a window. A patch is one run of
// adjacent elements for each tap, or zeros for a tap outside `a`. c has a row of groups * n sums for each position in
// each item of the batch. `bias` may be null. Sums are ordered as in kMatmul, unless Winograd's method is quicker.
//   c, a, packed, bias, n, run, groups, a_group_stride, packed_group_stride, bias_group_stride,
//   c_row_stride, batch, a_batch_stride,
//   for each axis of the window: the size and the stride of `a`, positions, taps, stride, dilation, padding before,
//   three numbers that only kNarrowConvolve reads, and an epilogue
inline constexpr std::string_view kConvolve = "convolve_window_f32";
inline constexpr int64_t kWindowAxes = 3;
// The same for one group, where each element of a run meets only its own weights, in the dense array [taps, n].
inline constexpr std::string_view kDepthwiseConvolve = "convolve_depthwise_f32";
// What executables of the first release call. It takes the first ten of those arguments, and then the size and the
// stride in `a` of four axes of positions and three of taps. c is dense.
inline constexpr std::string_view kConvolvePatches = "convolve_f32";

// kMatmul, kBatchedMatmul and kConvolve for integers, with exact i32 sums that wrap. Sizes and strides count words of
// four bytes along k: u8 in `a`, and i8 in the matrix that is packed, by kPack.
inline constexpr int64_t kBytesInWord = 4;
inline constexpr std::string_view kByteMatmul = "matmul_u8i8";
inline constexpr std::string_view kBatchedByteMatmul = "batched_matmul_u8i8";
inline constexpr std::string_view kByteConvolve = "convolve_window_u8i8";

// kMatmul for weights in a NarrowFormat. It takes the same arguments, and then
//   type, block, has_zeros, rounds_rows
// With `rounds_rows`, which needs integer weights, each block of each row of `a` is first rounded to int8.
inline constexpr std::string_view kNarrowMatmul = "matmul_narrow";
// kConvolve of one group, for such weights. Its three numbers are
//   type, block, has_zeros
inline constexpr std::string_view kNarrowConvolve = "convolve_window_narrow";

// result[m, value_width] = softmax(scoring(queries[m, width] * keys[n, width]^T)) * values[n, value_width], over three
// batch axes. `sinks`, if not null, has one more score for each row of a matrix, whose weight goes to no value.
//   result, queries, keys, values, sinks, the three batch sizes, m, n, width, value_width,
//   all strides of each of those five arrays, but for the result's last, which is 1,
//   whether the keys are f16, whether the values are, an EmptyRows, mask_axes, and the kernel `scoring`
// Keys that `scoring` hides are skipped, unless `mask_axes` is kNoMask. It must then never give a larger product a
// lower score, and depend on only that many of the first batch axes.
inline constexpr std::string_view kAttention = "attention_f32";
inline constexpr int kAttentionBatchAxes = 3;
inline constexpr int64_t kNoMask = -1;
// What a row gives if all its scores are -infinity. With `zeros_for_nan`, so does one whose weights would be NaN.
enum class EmptyRows : uint8_t { nan = 0, zeros = 1, zeros_for_nan = 2 };

// Chooses the blocks in which to take the result of a matmul, [outer, inner, m, n], for the caches of the run's
// threads. It gives a block's size along each of the first three axes, and then the number of blocks along each. Only
// the blocks along m may reach past the end, and a block takes all of the next axis if it takes several steps of one.
//   result (i64[6]), outer, inner, m, n
inline constexpr std::string_view kChooseBlocks = "choose_blocks";
inline constexpr int64_t kBlockAxes = 3;

}  // namespace pliant::matrix
