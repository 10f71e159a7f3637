#pragma once

#include <cstdint>
#include <string_view>

#include "ops/matrix/tiles/panel.h"

// The contract between the compiler and the f32 matrix kernels. Strides count elements and may be 0 or negative.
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

}  // namespace pliant::matrix
