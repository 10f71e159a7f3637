#pragma once

#include <array>

#include "ops/matrix/block_kernel.h"
#include "ops/matrix/narrow_weights.h"

namespace pliant::matrix {

// How a window moves along one axis of its input.
struct SlidingAxis {
  int64_t size = 1, taps = 1, positions = 1;
  int64_t stride = 1, dilation = 1, before = 0;
  int64_t element_step = 0, position_step = 0, tap_step = 0;  // In memory.

  int64_t first_place(int64_t position) const { return position * stride - before; }

  Span taps_inside(int64_t position) const {
    const int64_t first = first_place(position);
    const auto taps_below = [&](int64_t edge) {
      return edge <= first ? 0 : std::min(dilation == 1 ? edge - first : ceil_div(edge - first, dilation), taps);
    };
    return {taps_below(0), taps_below(size)};
  }

  // Those whose taps are all inside the input.
  Span inner_positions() const {
    const int64_t begin = before <= 0 ? 0 : std::min(ceil_div(before, stride), positions);
    const int64_t room = size + before - (taps - 1) * dilation;
    return {begin, std::clamp(room <= 0 ? 0 : ceil_div(room, stride), begin, positions)};
  }
};

// A call of one of the kernels for convolution. Its result has a row for each position in each item of the batch.
struct Convolution {
  int64_t positions_in_item() const { return axes[0].positions * axes[1].positions * axes[2].positions; }
  int64_t rows() const { return batch * positions_in_item(); }
  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  int64_t depth() const { return taps() * run; }

  float* c;
  const float *a, *packed, *bias;
  int64_t n, run, groups;
  int64_t a_group_stride, packed_group_stride, bias_group_stride;
  int64_t c_row_stride;
  int64_t batch, batch_stride;
  std::array<SlidingAxis, kWindowAxes> axes;
  NarrowWeights* narrow = nullptr;  // Stands in for `packed`.
};

// Each of these does the shares [begin, end) of a convolution that has a result.

// A matmul whose rows are the patches.
void convolve_directly(const Backend& backend, const Convolution& convolution, Epilogue& epilogue, Span shares,
                       const Stop& stop);
// `packed` is the dense array [taps, n].
void convolve_depthwise(const Routines& routines, const Convolution& convolution, Epilogue& epilogue, Span shares,
                        const Stop& stop);
// Does nothing, and gives false, unless that is the quickest way. The batch and the CPU have no say in that.
bool convolve_by_winograd(const Backends& backends, const Convolution& convolution, Epilogue& epilogue, Span shares,
                          const Stop& stop);

bool suits_winograd(const Routines& routines, const Convolution& convolution);

// Some of the first group's sums, directly.
void convolve_part(const Backend& backend, const Convolution& convolution, Span rows, Span columns, const Stop& stop);

}  // namespace pliant::matrix
