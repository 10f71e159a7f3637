#pragma once

#include "compiler/operators/window.h"

// Inputs are [N, C, spatial...], and so are results, as views of channels-last memory. `bias` is [M], or null. The
// window's kernel sizes are those of the weights.
namespace pliant {

// Weights are [M, C / groups, kernel...].
Value convolution(Builder& b, Value x, Value weights, Value bias, const Window& window, int64_t groups);

// The exact i32 convolution of two 8-bit operands less their zero points, which may be null. That of `x` is one value,
// and that of the weights one, or one for each output.
Value integer_convolution(Builder& b, Value x, Value x_zero, Value weights, Value weight_zero, const Window& window,
                          int64_t groups);

// The convolution in integers, without a bias, if both operands are dequantized 8-bit tensors. Otherwise null.
Value convolution_of_dequantized(Builder& b, Value x, Value weights, const Window& window, int64_t groups);

// Of u8, padded with `filler`, by i8, where each group's channels fill whole words. Or of such words.
Value byte_convolution(Builder& b, Value x, const Expr& filler, Value weights, const Window& window, int64_t groups);

// Weights are [C, M / groups, kernel...]. `window.positions` are the sizes of the result, which starts `before`
// elements into the unpadded one.
Value transposed_convolution(Builder& b, Value x, Value weights, Value bias, const Window& window, int64_t groups);

// Each tap is moved by its `offsets` [N, offset_groups * taps * axes, positions...], interpolated linearly and scaled
// by its `mask` [N, offset_groups * taps, positions...], which may be null.
Value deformable_convolution(Builder& b, Value x, Value weights, Value bias, Value offsets, Value mask,
                             const Window& window, int64_t groups, int64_t offset_groups);

}  // namespace pliant
