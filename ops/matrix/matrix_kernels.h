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

// A product for each group, whose rows are the patches at all positions. A patch is one run of adjacent elements for
// each tap, and c is the dense array [positions..., groups, n]. `bias` may be null. Sums are ordered as in kMatmul.
//   c, a, packed, bias, n, run, groups, a_group_stride, packed_group_stride, bias_group_stride,
//   and then the size and the stride in `a` of each axis of positions and of taps
inline constexpr std::string_view kConvolve = "convolve_f32";
inline constexpr int64_t kPositionAxes = 4, kTapAxes = 3;

// The same three for integers, with exact i32 sums that wrap. Sizes and strides count words of four bytes along k: u8
// in `a`, and i8 in the matrix that is packed, by kPack.
inline constexpr int64_t kBytesInWord = 4;
inline constexpr std::string_view kByteMatmul = "matmul_u8i8";
inline constexpr std::string_view kBatchedByteMatmul = "batched_matmul_u8i8";
inline constexpr std::string_view kByteConvolve = "convolve_u8i8";

// kMatmul for weights in a NarrowFormat. It takes the same arguments, and then
//   type, block, has_zeros, rounds_rows
// With `rounds_rows`, which needs integer weights, each block of each row of `a` is first rounded to int8.
inline constexpr std::string_view kNarrowMatmul = "matmul_narrow";
// kConvolve of one group, for such weights. It takes the same arguments, and then
//   type, block, has_zeros
inline constexpr std::string_view kNarrowConvolve = "convolve_narrow";

// Chooses the blocks in which to take the result of a matmul, [outer, inner, m, n], for the caches of the run's
// threads. It gives a block's size along each of the first three axes, and then the number of blocks along each. Only
// the blocks along m may reach past the end, and a block takes all of the next axis if it takes several steps of one.
//   result (i64[6]), outer, inner, m, n
inline constexpr std::string_view kChooseBlocks = "choose_blocks";
inline constexpr int64_t kBlockAxes = 3;

}  // namespace pliant::matrix
