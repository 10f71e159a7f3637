// A Mamba block. The channels lie along the vectors, and all layers take one chunk of steps before the next, so that
// what they pass on stays in the cache.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "activations.h"
#include "baseline.h"
#include "linear.h"

namespace baselines {
namespace {

constexpr int kWidth = 32, kInner = 64, kState = 16, kRank = 4, kTaps = 4;
constexpr int kVectors = kInner / kLanes, kChunk = 32;

class Mamba final : public Baseline {
 public:
  explicit Mamba(const Weights& weights)
      : in_proj_(weights, "in_proj"),
        x_proj_(weights, "x_proj", /*has_bias=*/false),
        dt_proj_(weights, "dt_proj"),
        out_proj_(weights, "out_proj") {
    const float *taps = weights.get("conv.weight", kInner * kTaps), *a_log = weights.get("a_log", kInner * kState);
    for (int d = 0; d < kInner; ++d) {
      for (int k = 0; k < kTaps; ++k) taps_[k][d / kLanes][d % kLanes] = taps[d * kTaps + k];
      for (int n = 0; n < kState; ++n) {
        log2_decay_[d / kLanes][n][d % kLanes] = -std::exp(a_log[d * kState + n]) * std::numbers::log2e;
      }
    }
    std::memcpy(conv_bias_, weights.get("conv.bias", kInner), sizeof conv_bias_);
    std::memcpy(skip_, weights.get("skip", kInner), sizeof skip_);
  }

  void run(Call& call) override {
    auto [x, shape] = call.input({kAnyLength, kAnyLength, kWidth});
    int64_t batch = shape[0], length = shape[1];
    float* y = call.output({batch, length, kWidth});
    for (int64_t b = 0; b < batch; ++b) {
      std::memset(state_, 0, sizeof state_);
      std::memset(projected_, 0, kHistoryBytes);
      for (int64_t t = 0; t < length; t += kChunk) {
        int64_t offset = (b * length + t) * kWidth;
        run_chunk(x + offset, std::min<int64_t>(kChunk, length - t), y + offset);
      }
    }
  }

 private:
  using Selection = Linear<kInner, kRank + 2 * kState>;
  static constexpr size_t kHistoryBytes = sizeof(float) * (kTaps - 1) * 2 * kInner;

  static float* floats(Floats* vectors) { return reinterpret_cast<float*>(vectors); }

  void run_chunk(const float* x, int steps, float* y) {
    in_proj_.apply(x, kWidth, steps, floats(projected_[kTaps - 1]));
    convolve(steps);
    x_proj_.apply(floats(u_[0]), kInner, steps, selected_[0]);
    dt_proj_.apply(selected_[0], Selection::kPaddedOutputs, steps, floats(delta_[0]));
    for (int t = 0; t < steps; ++t) {
      for (Floats& delta : delta_[t]) delta = softplus(delta);
    }
    for (int v = 0; v < kVectors; ++v) scan(v, steps);
    for (int t = 0; t < steps; ++t) {
      for (int v = 0; v < kVectors; ++v) u_[t][v] *= silu(projected_[kTaps - 1 + t][kVectors + v]);
    }
    out_proj_.apply(floats(u_[0]), kInner, steps, y);
    std::memmove(projected_, projected_[steps], kHistoryBytes);
  }

  void convolve(int steps) {
    for (int t = 0; t < steps; ++t) {
      for (int v = 0; v < kVectors; ++v) {
        Floats sum = conv_bias_[v];
        for (int k = 0; k < kTaps; ++k) sum += taps_[k][v] * projected_[t + k][v];
        u_[t][v] = silu(sum);
      }
    }
  }

  // Replaces one vector of channels of `u_` with the scan's result.
  void scan(int v, int steps) {
    for (int t = 0; t < steps; ++t) {
      const float *b = selected_[t] + kRank, *c = b + kState;
      Floats delta = delta_[t][v], drive = delta * u_[t][v], sums[2] = {u_[t][v] * skip_[v]};
#pragma GCC unroll 16
      for (int n = 0; n < kState; ++n) {
        state_[v][n] = exp2(delta * log2_decay_[v][n]) * state_[v][n] + drive * b[n];
        sums[n % 2] += state_[v][n] * c[n];
      }
      u_[t][v] = sums[0] + sums[1];
    }
  }

  Linear<kWidth, 2 * kInner> in_proj_;
  Selection x_proj_;
  Linear<kRank, kInner> dt_proj_;
  Linear<kInner, kWidth> out_proj_;
  Floats taps_[kTaps][kVectors], conv_bias_[kVectors], log2_decay_[kVectors][kState], skip_[kVectors];

  Floats state_[kVectors][kState];
  Floats projected_[kTaps - 1 + kChunk][2 * kVectors];  // Starts with the earlier steps that the convolution reads.
  Floats u_[kChunk][kVectors], delta_[kChunk][kVectors];
  float selected_[kChunk][Selection::kPaddedOutputs];
};

}  // namespace

std::unique_ptr<Baseline> selective_scan(const Weights& weights) { return std::make_unique<Mamba>(weights); }

}  // namespace baselines
