// Bogacki-Shampine steps of a batch of 8 states, whose derivative is a network with 32 hidden units.
#include <algorithm>
#include <cmath>

#include "activations.h"
#include "baseline.h"
#include "linear.h"

namespace baselines {
namespace {

constexpr int kStates = 8, kHidden = 32;
constexpr float kTolerance = 1e-4f;
using State = float __attribute__((vector_size(kStates * sizeof(float))));

class AdaptiveOde final : public Baseline {
 public:
  explicit AdaptiveOde(const Weights& weights)
      : first_(weights, "f.0"), second_bias_(load<State>(weights.get("f.2.bias", kStates))) {
    const float* second = weights.get("f.2.weight", kStates * kHidden);
    for (int o = 0; o < kStates; ++o) {
      for (int i = 0; i < kHidden; ++i) second_[i][o] = second[o * kHidden + i];
    }
  }

  void run(Call& call) override {
    auto [start, shape] = call.input({kAnyLength, kStates});
    double end = *call.input({}).data;
    int64_t batch = shape[0];
    states_.resize(6 * batch);
    hidden_.resize(batch * kHidden / kLanes);
    State *y = states_.data(), *trial = y + batch, *k1 = trial + batch, *k2 = k1 + batch, *k3 = k2 + batch;
    State* k4 = k3 + batch;
    std::memcpy(y, start, batch * sizeof(State));
    derive(y, batch, k1);
    for (double t = 0, step = 0.1; t < end;) {
      step = std::min(step, end - t);
      float h = step;
      for (int64_t b = 0; b < batch; ++b) trial[b] = y[b] + 0.5f * h * k1[b];
      derive(trial, batch, k2);
      for (int64_t b = 0; b < batch; ++b) trial[b] = y[b] + 0.75f * h * k2[b];
      derive(trial, batch, k3);
      for (int64_t b = 0; b < batch; ++b) trial[b] = y[b] + h * (2.f / 9 * k1[b] + 1.f / 3 * k2[b] + 4.f / 9 * k3[b]);
      derive(trial, batch, k4);
      State squares = {};
      for (int64_t b = 0; b < batch; ++b) {
        State error = h * (-5.f / 72 * k1[b] + 1.f / 12 * k2[b] + 1.f / 9 * k3[b] - 1.f / 8 * k4[b]);
        error /= kTolerance * (1 + (y[b] < 0 ? -y[b] : y[b]));
        squares += error * error;
      }
      double ratio = std::sqrt(sum_of_lanes(squares) / (batch * kStates));
      if (ratio <= 1) {
        t += step;
        std::swap(y, trial);
        std::swap(k1, k4);
      }
      step *= std::min(5.0, std::max(0.2, 0.9 * std::pow(ratio + 1e-10, -1.0 / 3)));
    }
    std::memcpy(call.output({batch, kStates}), y, batch * sizeof(State));
  }

 private:
  // Each layer takes the whole batch, whose rows are independent chains that overlap.
  void derive(const State* y, int64_t batch, State* slopes) {
    auto* hidden = reinterpret_cast<float*>(hidden_.data());
    first_.apply(reinterpret_cast<const float*>(y), kStates, batch, hidden);
    for (Floats& units : hidden_) units = silu(units);
    for (int64_t b = 0; b < batch; ++b, hidden += kHidden) {
      State sums[4] = {second_bias_};
#pragma GCC unroll 32
      for (int i = 0; i < kHidden; ++i) sums[i % 4] += hidden[i] * second_[i];
      slopes[b] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  Linear<kStates, kHidden> first_;
  State second_[kHidden], second_bias_;  // Not a Linear, which would leave half of a vector of 16 empty.
  std::vector<State> states_;
  std::vector<Floats> hidden_;
};

}  // namespace

std::unique_ptr<Baseline> ode_adaptive(const Weights& weights) { return std::make_unique<AdaptiveOde>(weights); }

}  // namespace baselines
