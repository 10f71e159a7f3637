// nn.Linear, with its weights transposed so that the outputs lie along the vectors.
#pragma once

#include <algorithm>
#include <string>

#include "baseline.h"
#include "vectors.h"

namespace baselines {

template <int kInputs, int kOutputs>
class Linear {
 public:
  static constexpr int kVectors = vectors_for(kOutputs), kPaddedOutputs = kVectors * kLanes;

  Linear(const Weights& weights, const std::string& name, bool has_bias = true) {
    const float* matrix = weights.get(name + ".weight", kOutputs * kInputs);
    for (int o = 0; o < kOutputs; ++o) {
      for (int i = 0; i < kInputs; ++i) weights_[i][o / kLanes][o % kLanes] = matrix[o * kInputs + i];
    }
    if (has_bias) std::memcpy(bias_, weights.get(name + ".bias", kOutputs), kOutputs * sizeof(float));
  }

  // The rows of `x` are `stride` apart, and those of `y` are padded to whole vectors.
  void apply(const float* x, int stride, int64_t rows, float* y) const {
    int64_t row = 0;
    for (; row + kTileRows <= rows; row += kTileRows)
      tile<kTileRows>(x + row * stride, stride, y + row * kPaddedOutputs);
    for (; row < rows; ++row) tile<1>(x + row * stride, stride, y + row * kPaddedOutputs);
  }

 private:
  // A tile's sums stay in registers, of which AVX-512 has 32 and AVX2 has 16.
  static constexpr int kTileRows = 4, kTileVectors = kLanes == 16 ? 4 : 3;

  template <int kRows, int kFirst = 0>
  void tile(const float* x, int stride, float* y) const {
    constexpr int kWidth = std::min(kTileVectors, kVectors - kFirst);
    Floats sums[kRows][kWidth];
    for (auto& row : sums) {
      for (int v = 0; v < kWidth; ++v) row[v] = bias_[kFirst + v];
    }
#pragma GCC unroll 4
    for (int i = 0; i < kInputs; ++i) {
      for (int r = 0; r < kRows; ++r) {
        for (int v = 0; v < kWidth; ++v) sums[r][v] += x[r * stride + i] * weights_[i][kFirst + v];
      }
    }
    for (int r = 0; r < kRows; ++r) {
      for (int v = 0; v < kWidth; ++v) store(y + r * kPaddedOutputs + (kFirst + v) * kLanes, sums[r][v]);
    }
    if constexpr (kFirst + kWidth < kVectors) tile<kRows, kFirst + kWidth>(x, stride, y);
  }

  Floats weights_[kInputs][kVectors] = {}, bias_[kVectors] = {};
};

}  // namespace baselines
