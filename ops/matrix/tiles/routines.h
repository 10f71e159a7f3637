#pragma once

#include <cstdint>

// The loops around matmuls that are written once, over vectors of any width, and compiled for each family of CPUs.
// Strides count elements.
namespace pliant::matrix {

// c[rows, columns] = a[rows, depth] * b[depth, columns], where b is read as it lies.
struct UnpackedMatmul {
  float* c;
  const float* a;
  const float* b;
  int64_t c_stride, a_stride;
  int64_t b_stride;  // Along the axis whose elements are not adjacent.
  int64_t rows, columns, depth;
};

// A score that is this far below its row's largest has a weight of exactly 0, so that no weight is subnormal.
inline constexpr float kSoftmaxReach = 80;

// A softmax that meets its rows a part at a time. The next `count` scores of each row, a multiple of 16, become their
// powers relative to the row's largest score so far. What was summed before must then be multiplied by the row's
// factor.
struct SoftmaxStep {
  float* scores;
  int64_t stride, rows, count;
  float *largest, *totals, *factors;
};

// Winograd's convolution takes a square of `side` pixels to as many *places*, where it is a matmul for each place.
struct WinogradRoutines {
  int64_t side;
  // Takes at least 16 channels of the pixels, from `first` on.
  void (*transform_pixels)(const float* const* pixels, int64_t first, int64_t channels, float* to,
                           int64_t place_stride);
  // Takes `count` weights of each of the nine taps, a multiple of 16.
  void (*transform_weights)(const float* from, int64_t tap_stride, int64_t count, float* to, int64_t place_stride);
  // Writes 16 channels of each output pixel, and the sum of their magnitudes.
  void (*transform_sums)(const float* sums, int64_t place_stride, const float* bias, float* const* pixels,
                         float* magnitudes);
};

// Evenly spaced output pixels of one line of a depthwise convolution.
struct DepthwiseRun {
  struct Taps {
    int64_t count, input_stride, weight_stride;
  };

  float* c;
  const float* a;
  int64_t first;         // Where in `a` the first tap of the first pixel is, or would be.
  const float* weights;  // Of that tap.
  const float* bias;     // May be null.
  int64_t c_stride, a_stride, pixels, channels;
  Taps taps[3];
  // Only for a sliding routine, which takes one plane: the steps of taps[2].input_stride from `first` that are inside
  // the input.
  int64_t inside_begin, inside_end;
};

using DepthwiseRoutine = void (*)(const DepthwiseRun&);

struct Routines {
  void (*multiply_by_rows)(const UnpackedMatmul&);     // b has adjacent columns. Sums are ordered as in a Strip.
  void (*multiply_by_columns)(const UnpackedMatmul&);  // b has adjacent rows.
  void (*softmax_step)(const SoftmaxStep&);
  // sums = sums * factor + part, for each of `rows` dense rows.
  void (*rescale_and_add)(float* sums, const float* factors, const float* part, int64_t rows, int64_t columns);
  void (*widen_halves)(const uint16_t* from, int64_t count, float* to);  // A multiple of 8.
  WinogradRoutines winograd[2];
  DepthwiseRoutine depthwise;  // For any taps, all inside the input.
  // One that loads an element once for all the pixels whose windows hold it, or null if there is none for these taps
  // along the line, this step between pixels, counted in taps, and so many channels.
  DepthwiseRoutine (*sliding_depthwise)(int64_t taps, int64_t stride, int64_t channels);
};

}  // namespace pliant::matrix
